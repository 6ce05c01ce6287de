// `run`, `wrap`, and what every call does with bad input. All of it works on Windows too.

import assert from "node:assert/strict";
import { spawn as plainSpawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { describe, it } from "node:test";
import { run, spawn, wrap } from "nostray";
import { announced, isRunning } from "./support.mjs";

const node = (script) => [process.execPath, ["-e", script]];
const LINGER = "setTimeout(() => {}, 60_000)";
const WITH_CHILD = `
  const child = require("child_process").spawn(process.execPath, ["-e", "console.log(); ${LINGER}"], { detached: true });
  child.stdout.once("data", () => console.log(JSON.stringify([process.pid, child.pid])));`;

describe("run", () => {
  it("gives the status and all of the output", async () => {
    const input = "é".repeat(500_000);
    const script = "process.stdin.pipe(process.stdout); console.error('err'); process.exitCode = 3";
    const { code, stdout, stderr, timedOut, outcome } = await run(...node(script), { input });
    assert.deepEqual([code, stdout === input, stderr, timedOut, outcome.verdict], [3, true, "err\n", false, "confirmed"]);
  });

  it("stops the tree at a limit, and names a bad one", async () => {
    const endedBy = async (script, limit) => (await run(...node(script), limit)).outcome.endedBy;
    assert.equal(await endedBy(LINGER, { maxMemory: "1M" }), "memory");
    assert.equal(await endedBy(WITH_CHILD, { maxProcesses: 1 }), "processes");
    assert.equal((await run(...node(LINGER), { idleTimeout: 100 })).timedOut, true);
    await assert.rejects(async () => run(...node(""), { maxMemory: "lots" }), /maxMemory must be/);
  });

  it("gives bytes, and lets the command ignore its input", async () => {
    const options = { encoding: "buffer", input: Buffer.alloc(1_000_000) };
    assert.deepEqual((await run(...node("process.stdout.write(Buffer.of(255))"), options)).stdout, Buffer.of(255));
  });

  it("stops the tree beyond maxBuffer, and keeps the output so far", async () => {
    const running = run(...node(`console.log("abcdef"); ${LINGER}`), { maxBuffer: 3 });
    await assert.rejects(running, { code: "ERR_CHILD_PROCESS_STDIO_MAXBUFFER", stdout: "abc" });
  });

  it("rejects on an abort once the tree is gone", async () => {
    const controller = new AbortController();
    const running = run(...node(LINGER), { signal: controller.signal });
    controller.abort();
    await assert.rejects(running, ({ name, outcome }) => name === "AbortError" && outcome.verdict === "confirmed");
  });

  it("starts nothing if it was aborted before", async () => {
    await assert.rejects(run("no-such-program", { signal: AbortSignal.abort() }), { name: "AbortError" });
  });

  it("rejects a missing program", async () => {
    await assert.rejects(run("no-such-program"), { code: "ENOENT", path: "no-such-program" });
  });
});

describe("wrap", () => {
  it("owns a tree that other code spawns", async () => {
    const { command, args, tree } = wrap(...node(WITH_CHILD));
    const pids = await announced(plainSpawn(command, args).stdout);
    assert.equal(await tree.started, pids[0]);
    assert.equal((await tree.stop()).verdict, "confirmed");
    assert.deepEqual(pids.filter(isRunning), []);
  });

  it("passes on a stop that came before the guard", async () => {
    const { command, args, tree } = wrap(...node(LINGER));
    const stopped = tree.stop();
    plainSpawn(command, args);
    assert.equal((await stopped).endedBy, "stop");
  });

  it("reports a missing program", async () => {
    const { command, args, tree } = wrap("no-such-program");
    plainSpawn(command, args);
    await assert.rejects(tree.started, { code: "ENOENT" });
  });

  it("refuses to run the same line twice", async () => {
    const { command, args, tree } = wrap(...node(""));
    plainSpawn(command, args);
    await tree.wait();
    assert.deepEqual(await once(plainSpawn(command, args), "exit"), [125, null]);
  });
});

it("names the cause of a bad call", async () => {
  const refusals = [
    [{ timeout: "1s" }, /timeout must be a number/],
    [{ grace: NaN }, /grace must be a number/],
    [{ signal: "SIGTERM" }, /must be an AbortSignal/],
    [{ killSignal: "SIGNOPE" }, /Unknown signal: SIGNOPE/],
    [{ stopOrder: "random" }, /stopOrder must be/],
    [{ binary: "/no/such/nostray" }, /the binary option is "\/no\/such\/nostray"/],
  ];
  for (const [options, message] of refusals) {
    assert.throws(() => spawn("true", options), message);
    assert.throws(() => wrap("true", [], options), message);
    await assert.rejects(run("true", options), message);
  }
  assert.throws(() => spawn(""), /a program's name/);
  assert.throws(() => spawn("true", "word"), /args must be an array/);
  assert.throws(() => spawn("true", { argv0: "other" }), /argv0 is not supported/);
  await assert.rejects(run("true", { input: "text", stdio: "ignore" }), /input needs/);
});

it("is one module for import and require", () => {
  assert.equal(createRequire(import.meta.url)("nostray").spawn, spawn);
});
