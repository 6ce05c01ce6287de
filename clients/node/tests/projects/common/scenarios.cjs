// The tests that every fixture project declares, each through its own runner's functions.

const assert = require("node:assert/strict");
const { daemonize, isRunning, start, startRedis, stop } = require("./processes.cjs");

function serial({ describe, test, beforeAll, afterAll, beforeEach, afterEach }) {
  test("tidy", async () => stop(await start("tidy")));

  describe("leaks", () => {
    let pid;
    test("plain", async () => {
      ({ pid } = await start("plain"));
    });
    test("is gone before the next test", () => assert.equal(isRunning(pid), false));
    test("daemon", () => {
      daemonize("daemon");
    });
    if (process.env.STRAY_REDIS) {
      test("redis", async () => {
        await startRedis();
      });
    }
  });

  describe("leaking suite", () => {
    beforeAll(async () => {
      await start("suite");
    });
    test("is not blamed", () => {});
  });

  describe("tidy suite", () => {
    let server, helper;
    beforeAll(async () => {
      server = await start("server");
    });
    afterAll(() => stop(server));
    beforeEach(async () => {
      helper = await start("helper");
    });
    afterEach(() => stop(helper));
    test("leaks beside the server", async () => {
      await start("beside");
    });
    test("still has the server", () => assert.ok(isRunning(server.pid)));
  });

  test("ordinary failure", () => assert.fail("ordinary-error"));

  test("fails and leaks", async () => {
    await start("failing");
    assert.fail("ordinary-error");
  });
}

/** `test` must run its tests side by side. The tidy one holds a process for the whole life of the others. */
function concurrent({ test }) {
  let announce;
  const tidyStarted = new Promise((resolve) => (announce = resolve));
  const leaks = [];

  for (const [name, leak] of [
    ["empty environment", async () => (await start("empty", { env: {} })).pid],
    ["daemon", () => daemonize("concurrent-daemon")],
  ]) {
    let started;
    leaks.push(new Promise((resolve) => (started = resolve)));
    test(name, async () => {
      await tidyStarted;
      started(await leak());
    });
  }

  test("tidy", async () => {
    const child = await start("concurrent-tidy");
    announce();
    const pids = await Promise.all(leaks);
    while (pids.some(isRunning)) await new Promise((resolve) => setTimeout(resolve, 20));
    assert.ok(isRunning(child.pid));
    await stop(child);
  });
}

/** The first use of esbuild starts a service that later uses need, as it does in a runner's transformer. */
function service({ test }, esbuild) {
  for (const name of ["starts the service", "uses it again"]) {
    test(name, async () => assert.match((await esbuild.transform("let a: 1", { loader: "ts" })).code, /let a;/));
  }
}

/** One test, which leaks only if the environment says so. */
function single({ test }) {
  test("only", async () => {
    const child = await start("single");
    if (!process.env.STRAY_SINGLE) await stop(child);
  });
}

module.exports = { concurrent, serial, service, single };
