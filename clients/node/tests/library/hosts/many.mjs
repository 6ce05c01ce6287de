// Starts many trees, and prints what this process holds before and after. TMPDIR must be a folder of its own.

import assert from "node:assert/strict";
import { spawn as plainSpawn } from "node:child_process";
import { getEventListeners, once, setMaxListeners } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { run, spawn, wrap } from "nostray";
import { isRunning } from "../support.mjs";

const { signal } = new AbortController();
setMaxListeners(0, signal);

function holdings() {
  const threads = readdirSync("/proc/self/task");
  return {
    descriptors: readdirSync("/proc/self/fd").length,
    threads: threads.length,
    // A zombie is still a child.
    children: threads.map((thread) => readFileSync(`/proc/self/task/${thread}/children`, "utf8")).join(""),
    files: readdirSync(tmpdir()),
    listeners: getEventListeners(signal, "abort").length + process.listenerCount("exit"),
  };
}

function spawned() {
  const tree = spawn("sleep", ["60"], { signal });
  return { tree, closed: once(tree, "close") };
}

function wrapped() {
  const { command, args, tree } = wrap("sleep", ["60"], { signal });
  return { tree, closed: once(plainSpawn(command, args), "close") };
}

async function stop({ tree, closed }) {
  const pid = await tree.started;
  assert.equal((await tree.stop()).verdict, "confirmed");
  assert.ok(!isRunning(pid));
  await closed;
}

const lives = [
  () => stop(spawned()),
  () => stop(wrapped()),
  async () => assert.equal((await run("echo", ["hello"], { signal })).stdout, "hello\n"),
  () => assert.rejects(run("/no/such/program", { signal }), { code: "ENOENT" }),
];

// Node opens some descriptors on first use, and keeps them.
for (const live of lives) await live();
const before = holdings();

for (let turn = 0; turn < 1000; turn++) await lives[turn % lives.length]();

const crowd = Array.from({ length: 100 }, (_, index) => (index % 2 ? spawned() : wrapped()));
const pids = await Promise.all(crowd.map(({ tree }) => tree.started));
assert.equal(pids.filter(isRunning).length, 100);
await Promise.all(crowd.map(stop));

console.log(JSON.stringify([before, holdings()]));
