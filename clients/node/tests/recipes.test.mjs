// The recipes of docs/servers.md, cut out of that page, with the real Vite and nodemon.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { describe, it } from "node:test";
import { assertGone, eventually, isRunning, scratch, unixOnly } from "./library/support.mjs";

const manual = readFileSync(join(import.meta.dirname, "../../../docs/servers.md"), "utf8");
const recipe = (heading) => manual.split(`# ${heading}:\n`)[1].split("\n```")[0];

/** It runs each line of its input as a command, and prints what came of it. */
const AGENT = `#!/usr/bin/env node
require("readline").createInterface(process.stdin).on("line", (COMMAND) => {
  const options = { env: { ...process.env, COMMAND }, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] };
  const { status, stdout } = require("child_process").spawnSync("sh", ["-c", process.env.EACH], options);
  console.log(JSON.stringify({ status, stdout }));
});`;

/** It ignores SIGTERM, so it holds its port until it is killed. */
const serverOf = (version) => `
  process.on("SIGTERM", () => {});
  setTimeout(process.exit, 120_000);
  require("http").createServer((_, response) => response.end("${version} " + process.pid)).listen(process.env.PORT, "127.0.0.1");`;

async function project(t) {
  const [cwd, state] = [scratch(t), scratch(t)];
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const bin = join(cwd, "node_modules/.bin");
  mkdirSync(bin, { recursive: true });
  symlinkSync(process.env.NOSTRAY_BIN, join(bin, "nostray"));
  for (const tool of ["vite", "nodemon"]) symlinkSync(join(import.meta.dirname, "../node_modules/.bin", tool), join(bin, tool));
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ scripts: { start: "node server.js" } }));
  const env = { ...process.env, PATH: bin + delimiter + process.env.PATH, PORT: port, NOSTRAY_STATE_DIR: state };
  Object.assign(env, { npm_config_offline: "true", npm_config_update_notifier: "false", NO_UPDATE_NOTIFIER: "1" });
  const start = (script, more) => {
    const child = spawn("sh", ["-c", script], { cwd, env: { ...env, ...more }, stdio: ["pipe", "pipe", "inherit"] });
    t.after(() => child.kill("SIGKILL"));
    return { child, lines: createInterface(child.stdout)[Symbol.asyncIterator]() };
  };
  return { cwd, port, start };
}

describe("the recipes for servers", unixOnly, () => {
  it("let an agent keep and replace Vite, and leave nothing when it is killed", async (t) => {
    const { cwd, port, start } = await project(t);
    writeFileSync(join(cwd, "index.html"), "<h1>shop</h1>");
    writeFileSync(join(cwd, "agent.cjs"), AGENT);
    chmodSync(join(cwd, "agent.cjs"), 0o755);
    const { child, lines } = start(`exec ${recipe("The session")}`, { AGENT: "./agent.cjs", EACH: recipe("Each command") });
    const command = async (line) => {
      child.stdin.write(`${line}\n`);
      const { status, stdout } = JSON.parse((await lines.next()).value);
      assert.equal(status, 0, line);
      return stdout;
    };
    const startVite = async () => {
      await command(recipe("The command that starts Vite, or replaces it"));
      assert.match(await command(`node -e "fetch('http://localhost:${port}/').then(async (it) => console.log(await it.text()))"`), /shop/);
      const [guard] = JSON.parse(await command("nostray ps --json")).guards.filter(({ name }) => name === "dev");
      assert.deepEqual(guard.ports, [port]);
      return [guard.pid, ...guard.processes.map(({ pid }) => pid)];
    };

    const first = await startVite();
    assert.equal(isRunning(Number(await command("sleep 60 & echo $!"))), false);
    const second = await startVite();
    assert.deepEqual(first.filter(isRunning), []);

    const ended = once(child, "exit");
    process.kill(Number(await command("echo $NOSTRAY_OWNER")), "SIGKILL");
    await ended;
    await assertGone({ pids: second, port });
  });

  it("let a watcher's restarts find the port free", async (t) => {
    const { cwd, port, start } = await project(t);
    writeFileSync(join(cwd, "server.js"), serverOf(0));
    const { child, lines } = start(recipe("The watcher"));
    const pids = [];
    for (const version of [0, 1, 2]) {
      if (version > 0) writeFileSync(join(cwd, "server.js"), serverOf(version));
      for (let line = ""; !line.includes("clean exit"); line = (await lines.next()).value) assert.doesNotMatch(line, /crashed/);
      const [served, pid] = (await (await fetch(`http://127.0.0.1:${port}/`)).text()).split(" ").map(Number);
      assert.equal(served, version);
      assert.deepEqual(pids.filter(isRunning), []);
      pids.push(pid);
    }
    child.kill("SIGTERM");
    await eventually(() => !pids.some(isRunning));
    await assertGone({ pids, port });
  });
});
