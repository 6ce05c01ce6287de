// `spawn`, beside the `ChildProcess` that it stands in for.

import assert from "node:assert/strict";
import { spawn as plainSpawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { describe, it } from "node:test";
import { spawn, UnconfirmedError } from "nostray";
import { announced, assertGone, caseNamed, isRunning, leased, unixOnly } from "./support.mjs";

const daemon = caseNamed("a daemon");
const stubborn = caseNamed("ignores TERM");

/** Everything that a listener can see of a child, up to `close`. */
async function observe(child, act) {
  const events = [];
  child.on("spawn", () => events.push("spawn") && act?.(child));
  child.on("exit", (...status) => events.push(["exit", ...status]));
  child.on("error", ({ message, code, errno, path, spawnargs }) => events.push({ message, code, errno, path, spawnargs }));
  const closed = new Promise((resolve) => child.on("close", (...status) => resolve(status)));
  const output = await Promise.all(child.stdio.slice(1).map((stream) => stream && text(stream)));
  const status = await closed;
  const { exitCode, signalCode, killed, spawnfile, spawnargs } = child;
  return { events, output, status, exitCode, signalCode, killed, spawnfile, spawnargs };
}

describe("as a ChildProcess", unixOnly, () => {
  const calls = {
    "a status and output": ["sh", ["-c", "echo out; echo err >&2; exit 3"]],
    "the status 125": ["sh", ["-c", "exit 125"]],
    "a fatal signal": ["sh", ["-c", "kill -USR1 $$"]],
    "a missing program": ["no-such-program", ["word"]],
    "a file that is no program": ["/etc/passwd", []],
    "a missing folder": ["true", [], { cwd: "/no/such/folder" }],
    "cwd and env": ["sh", ["-c", 'pwd; echo "$ONE" "$HOME"'], { cwd: "/", env: { ONE: "1" } }],
    "awkward arguments": ["printf", ["[%s]", "", "--", "--help", "a b", "é\n"]],
    "a shell": ["echo $0", ["$((1 + 1))"], { shell: true }],
    "a fourth descriptor": ["sh", ["-c", "echo fourth >&3"], { stdio: ["ignore", "ignore", "pipe", "pipe"] }],
    input: ["cat", [], {}, (child) => child.stdin.end("in")],
    kill: ["sleep", ["60"], {}, (child) => child.kill("SIGINT")],
  };
  for (const [name, [command, args, options, act]] of Object.entries(calls)) {
    it(name, async () => {
      const expected = await observe(plainSpawn(command, args, options), act);
      assert.deepEqual(await observe(spawn(command, args, options), act), expected);
    });
  }
});

it("carries messages on the ipc channel, and sees the command disconnect", async (t) => {
  const echo = "process.once('message', (it) => process.send(it, () => process.disconnect())); setTimeout(() => {}, 6e4)";
  const tree = spawn(process.execPath, ["-e", echo], { stdio: [0, 1, 2, "ipc"], serialization: "advanced" });
  t.after(() => tree.stop());
  const disconnected = once(tree, "disconnect");
  tree.send(new Map([["big", 1n]]));
  assert.deepEqual((await once(tree, "message"))[0], new Map([["big", 1n]]));
  await disconnected;
  assert.equal(tree.connected, false);
  assert.ok(isRunning(await tree.started));
});

it("reports the exit of a detached command, and can no longer stop it", unixOnly, async () => {
  const tree = spawn("sh", ["-c", "cat; exit 5"]);
  await tree.detach();
  await assert.rejects(tree.stop(), { code: "ERR_NOSTRAY_DETACHED" });
  await tree[Symbol.asyncDispose]();
  assert.equal(tree.kill(), false);
  tree.ref();
  tree.stdin.end();
  assert.deepEqual(await once(tree, "close"), [5, null]);
});

describe("a stop", unixOnly, () => {
  async function start(t, { command, args }, options) {
    const tree = spawn(command, args, { env: leased(t), ...options });
    return { tree, fixture: await announced(tree.stdout) };
  }

  it("gives every caller the same outcome, also before the start and after the end", async () => {
    const tree = spawn("sleep", ["60"]);
    const [first, second] = await Promise.all([tree.stop(), tree.stop()]);
    assert.deepEqual([first.verdict, first.signal], ["confirmed", "SIGTERM"]);
    assert.deepEqual([second, await tree.stop(), await tree.wait()], [first, first, first]);
    assert.deepEqual([await tree.processes(), tree.kill()], [[], false]);
  });

  it("is hurried by a second one with SIGKILL", async (t) => {
    const { tree, fixture } = await start(t, stubborn, { grace: 600_000 });
    const [outcome] = await Promise.all([tree.stop(), tree.stop({ signal: "SIGKILL" })]);
    await assertGone(fixture);
    assert.equal(outcome.signal, "SIGKILL");
  });

  it("closes the input first, with eofWait", async () => {
    const tree = spawn("sh", ["-c", "cat; sleep 0.1; echo saved"]);
    const output = text(tree.stdout);
    assert.equal((await tree.stop({ eofWait: 60_000 })).code, 0);
    assert.equal(await output, "saved\n");
  });

  it("sends killSignal, unless it is given another", async () => {
    const stopped = (options) => spawn("sleep", ["60"], { killSignal: "SIGHUP" }).stop(options);
    assert.deepEqual([(await stopped()).signal, (await stopped({ signal: 2 })).signal], ["SIGHUP", "SIGINT"]);
  });

  it("has the outcome of a tree that ended while the event loop was blocked", async () => {
    const tree = spawn("sh", ["-c", "exit 4"]);
    const pause = new Int32Array(new SharedArrayBuffer(4));
    while (process.platform === "linux" && isRunning(tree.pid)) Atomics.wait(pause, 0, 0, 50);
    assert.equal((await tree.stop()).verdict, "confirmed");
  });

  it("refuses bad options, and leaves the tree alone", async (t) => {
    const { tree, fixture } = await start(t, daemon);
    await assert.rejects(tree.stop({ signal: "SIGNOPE" }), { code: "ERR_UNKNOWN_SIGNAL" });
    await assert.rejects(tree.stop({ grace: -1 }), { code: "ERR_OUT_OF_RANGE" });
    assert.ok(fixture.pids.every(isRunning));
    await tree.stop();
  });

  it("follows SIGKILL of the pid that spawn gave", async (t) => {
    const { tree, fixture } = await start(t, daemon);
    process.kill(tree.pid, "SIGKILL");
    assert.equal((await tree.wait()).verdict, "confirmed");
    await assertGone(fixture);
  });

  it("never confirms without the guard's report", async (t) => {
    const { tree } = await start(t, daemon);
    const root = await tree.started;
    process.kill((await tree.processes()).find(({ pid }) => pid === root).ppid, "SIGKILL");
    await assert.rejects(tree.stop(), (error) => error instanceof UnconfirmedError && error.outcome.verdict === "unconfirmed");
  });

  for (const option of ["hold", "untilEmpty"]) {
    it(`is needed for what the command leaves, with ${option}`, async (t) => {
      const { tree, fixture } = await start(t, { ...daemon, args: [...daemon.args, "--exit"] }, { [option]: true, settle: 0 });
      while ((await tree.processes()).length > 1);
      assert.ok(isRunning(fixture.pids[1]));
      const { code } = await tree.stop();
      await assertGone(fixture);
      assert.deepEqual([code, tree.exitCode], [0, 0]);
    });
  }
});
