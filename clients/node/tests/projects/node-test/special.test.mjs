import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { isRunning, start, stop } from "../common/processes.cjs";

let server;

before(async () => {
  // The second start comes after the runner has turned to the first test.
  await stop(await start("first"));
  server = await start("root");
});
after(() => stop(server));

test("cleans up in its own hook", async (t) => {
  const child = await start("hook");
  t.after(() => stop(child));
});

test("parent", async (t) => {
  const child = await start("parent");
  await t.test("leaks", async () => {
    await start("subtest");
  });
  await t.test("still has both servers", () => assert.ok([server.pid, child.pid].every(isRunning)));
  await stop(child);
});

test("does not wait for", (t) => {
  t.test("its subtest", () => {});
});

test("takes a callback", (_t, done) => done());
