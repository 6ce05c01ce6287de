// The programs in examples/, with the real MCP client, MCP server and terminal.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { describe, it } from "node:test";
import { promisify } from "node:util";
import { eventually, isRunning, unixOnly } from "./support.mjs";

const cwd = join(import.meta.dirname, "../../examples");
const outputOf = async (...args) => (await promisify(execFile)(process.execPath, args, { cwd })).stdout;
const pidsAfter = (word, output) => new RegExp(`^${word} (.+)`, "m").exec(output)[1].split(" ").map(Number);

describe("the MCP client", unixOnly, () => {
  it("lets the server behind npx exit by itself", async () => {
    const output = await outputOf("mcp-client.mjs");
    assert.match(output, /^tools .*read_graph.*\nrunning \d+ \d+.*\nconfirmed 0\n$/);
    assert.deepEqual(pidsAfter("running", output).filter(isRunning), []);
  });
});

describe("the terminal", unixOnly, () => {
  it("ends the shell, and a job that ignores the hangup", async () => {
    const output = await outputOf("terminal.mjs");
    assert.match(output, /\nconfirmed\n$/);
    assert.deepEqual([...pidsAfter("shell", output), ...pidsAfter("job", output)].filter(isRunning), []);
  });

  it("leaves that job running after detach", async () => {
    const output = await outputOf("terminal.mjs", "--keep");
    const [[shell], [job]] = [pidsAfter("shell", output), pidsAfter("job", output)];
    await eventually(() => !isRunning(shell));
    assert.ok(isRunning(job));
    process.kill(job, "SIGKILL");
  });
});
