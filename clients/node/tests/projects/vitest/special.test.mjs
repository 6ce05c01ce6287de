import { spawnSync } from "node:child_process";
import { afterAll, expect, test as base, vi } from "vitest";
import { isRunning, start, stop } from "../common/processes.cjs";

const test = base.extend({
  server: [
    // eslint-disable-next-line no-empty-pattern -- vitest insists on a pattern
    async ({}, use) => {
      const server = await start("file-fixture");
      await use(server);
      await stop(server);
    },
    { scope: "file" },
  ],
  // eslint-disable-next-line no-empty-pattern
  careless: [async ({}, use) => use(await start("careless")), { scope: "file" }],
});

test("sets up the file's fixtures", ({ server, careless }) => expect(server.pid).not.toBe(careless.pid));

test("still has them", ({ server, careless }) => expect([server.pid, careless.pid].every(isRunning)).toBe(true));

test("cleans up when finished", async ({ onTestFinished }) => {
  const child = await start("finished");
  onTestFinished(() => stop(child));
});

test("skips itself", async ({ skip }) => {
  await start("skipped");
  skip();
});

test("odd \0 name \ud800", () => {
  const { stdout } = spawnSync(process.execPath, ["-p", "process.env.NOSTRAY_TEST"], { encoding: "utf8" });
  expect(stdout.trim()).toBe("special.test.mjs > odd \\0 name \ufffd");
});

test("leaves the timers mocked", () => {
  vi.useFakeTimers();
});

afterAll(() => {
  vi.useRealTimers();
});
