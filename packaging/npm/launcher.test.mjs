// The installed launcher, named by LAUNCHER, must not weaken the guard. Linux only; `packaging/check npm` runs this.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { describe, test } from "node:test";

const MODES = {
  "with exec": { flags: [], skip: !process.execve && "this Node has no process.execve" },
  "without exec": { flags: ["--import=data:text/javascript,delete%20process.execve"] },
};

/** Prints the name of each signal that it gets, and exits on SIGTERM. */
const LISTENER = `
  for (const name of ["SIGINT", "SIGHUP", "SIGUSR2"]) process.on(name, () => console.log(name));
  process.on("SIGTERM", () => process.exit(42));
  setTimeout(() => {}, 60_000);
  console.log("ready " + process.env.LAUNCHER_PID);
`;

/** The daemon holds standard output, so end of file there shows that it is gone. It prints if it is left to finish. */
const DAEMON = `setsid node -e 'console.log("ready"); setTimeout(console.log, 60_000, "survived")' & wait`;

function start(t, [program, ...args], env = process.env) {
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "ignore"], detached: true, env });
  t.after(() => child.kill("SIGKILL"));
  const exited = once(child, "exit");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return { child, exited, nextLine: async () => (await lines.next()).value };
}

for (const [mode, { flags, skip }] of Object.entries(MODES)) {
  const launcher = [process.execPath, ...flags, process.env.LAUNCHER];
  const shell = (script, ...options) => [...launcher, "run", ...options, "--", "sh", "-c", script];
  const listener = [...launcher, "run", "--", process.execPath, "-e", LISTENER];
  const run = ([program, ...args], input) => spawnSync(program, args, { input, encoding: "utf8" });

  describe(mode, { skip }, () => {
    test("passes the streams and the exit status", () => {
      const { status, stdout, stderr } = run(shell("cat; echo error >&2; exit 7"), "input");
      assert.deepEqual({ status, stdout, stderr }, { status: 7, stdout: "input", stderr: "error\n" });
    });

    test("dies of the command's signal", () => {
      for (const signal of ["TERM", "KILL", "PIPE", "USR1"]) {
        assert.equal(run(shell(`kill -${signal} $$`)).signal, `SIG${signal}`);
      }
    });

    test("passes signals on", async (t) => {
      const { child, exited, nextLine } = start(t, listener);
      await nextLine();
      for (const signal of ["SIGINT", "SIGHUP", "SIGUSR2"]) {
        child.kill(signal);
        assert.equal(await nextLine(), signal);
      }
      child.kill("SIGTERM");
      assert.deepEqual(await exited, [42, null]);
    });

    test("delivers a terminal's Ctrl-C once", async (t) => {
      const words = listener.map((word) => `'${word}'`).join(" ");
      const terminal = ["script", "-qec", `LAUNCHER_PID=$$ exec ${words}`, "/dev/null"];
      const { child, exited, nextLine } = start(t, terminal, { ...process.env, SHELL: "/bin/sh" });
      const pid = Number((await nextLine()).split(" ")[1]);
      assert.ok(pid > 1);
      child.stdin.write("\x03");
      assert.match(await nextLine(), /SIGINT$/);
      // A copy of the interrupt would take the same way as this signal, ahead of it.
      process.kill(pid, "SIGUSR2");
      assert.equal(await nextLine(), "SIGUSR2");
      process.kill(pid, "SIGTERM");
      assert.equal(await nextLine(), undefined);
      assert.deepEqual(await exited, [42, null]);
    });

    test("takes the tree with it when it is killed", async (t) => {
      const { child, nextLine } = start(t, shell(DAEMON));
      assert.equal(await nextLine(), "ready");
      child.kill("SIGKILL");
      assert.equal(await nextLine(), undefined);
    });

    test("--owner parent means the launcher's parent", async (t) => {
      const { child, nextLine } = start(t, ["sh", "-c", '"$@" & wait', "sh", ...shell(DAEMON, "--owner", "parent")]);
      assert.equal(await nextLine(), "ready");
      child.kill("SIGKILL");
      assert.equal(await nextLine(), undefined);
    });
  });
}
