// What the library does to the program that uses it: its event loop, its threads and its resources.

import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, it } from "node:test";
import { Worker } from "node:worker_threads";
import { announced, assertGone, assertGoneSoon, caseNamed, isRunning, leased } from "./support.mjs";
import { linuxOnly, scratch, startHost, unixOnly } from "./support.mjs";

const { command, args } = caseNamed("a daemon");

describe("the event loop", unixOnly, () => {
  it("lives as long as the tree", async (t) => {
    const host = startHost(t, "owner.mjs", ["spawn", "sh", "-c", "sleep 0.2; exit 7"]);
    assert.deepEqual(await host.exited, [7, null]);
  });

  it("may end after unref, which ends the tree", async (t) => {
    const host = startHost(t, "owner.mjs", ["unref", command, ...args]);
    const fixture = await announced(host.stdout);
    host.stdin.end();
    assert.deepEqual(await host.exited, [0, null]);
    await assertGoneSoon(fixture);
  });

  it("lives through a stop, even after unref", async (t) => {
    const host = startHost(t, "owner.mjs", ["unref, then stop", command, ...args]);
    await once(host.stdout, "readable");
    host.stdin.end();
    assert.match(await text(host.stdout), /\n"confirmed"\n$/);
  });

  it("may end after detach, and the tree runs on", async (t) => {
    const host = startHost(t, "owner.mjs", ["detach", command, ...args]);
    const fixture = await announced(host.stdout);
    assert.deepEqual(await host.exited, [0, null]);
    assert.ok(fixture.pids.every(isRunning));
  });
});

describe("a worker thread", unixOnly, () => {
  async function startWorker(t) {
    const workerData = { command, args, env: leased(t) };
    const worker = new Worker(join(import.meta.dirname, "hosts/worker.cjs"), { workerData });
    t.after(() => worker.terminate());
    const [fixture] = await once(worker, "message");
    return { worker, fixture };
  }

  it("stops its tree", async (t) => {
    const { worker, fixture } = await startWorker(t);
    worker.postMessage("stop");
    assert.deepEqual(await once(worker, "message"), ["confirmed"]);
    await assertGone(fixture);
  });

  it("takes its tree with it when it is terminated", async (t) => {
    const { worker, fixture } = await startWorker(t);
    await worker.terminate();
    await assertGoneSoon(fixture);
  });
});

it("1,000 trees in turn and 100 at once leave no descriptor, thread, zombie or file", linuxOnly, async (t) => {
  const host = startHost(t, "many.mjs", [], { ...process.env, TMPDIR: scratch(t) });
  const [before, after] = await announced(host.stdout);
  assert.deepEqual(after, { ...before, children: "", files: [] });
  assert.deepEqual(await host.exited, [0, null]);
});
