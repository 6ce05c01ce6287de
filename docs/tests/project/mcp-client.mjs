// Starts the server of a client's configuration, closes its input, and checks that its child is gone.
import assert from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";

const configuration = JSON.parse(readFileSync(process.argv[2]));
const { command, args } = Object.values(configuration.mcpServers ?? [configuration])[0];
const server = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
const child = `/proc/${parseInt(await once(server.stdout, "data"))}`;
assert(existsSync(child));
server.stdin.end();
await once(server, "exit");
assert(!existsSync(child));
