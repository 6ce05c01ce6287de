// Tests that need a run of their own. STRAY_CASE names the group to declare.

const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { share } = require("nostray/test");
const { daemonize, forget, isRunning, start, stop, strayArguments } = require("./processes.cjs");

function sharing({ describe, test, afterAll }) {
  describe("lazy", () => {
    let helper, daemon;
    test("starts helpers", async () => {
      helper = share(await start("helper"));
      daemon = daemonize("forgotten");
      share("stray-forgotten");
    });
    test("uses them", () => assert.ok([helper.pid, daemon].every(isRunning)));
    afterAll(() => stop(helper));
  });

  describe("unmarked", () => {
    let helper;
    test("starts a helper", async () => {
      helper = await start("unmarked");
    });
    test("misses it", () => assert.ok(isRunning(helper.pid), "ordinary-error"));
  });
}

/** The supervisor restarts its worker in the middle of the second test. */
function supervisor({ describe, test }) {
  describe("supervisor", () => {
    let allowRestart, restarted;
    const secondTestRuns = new Promise((resolve) => (allowRestart = resolve));
    const replacement = new Promise((resolve) => (restarted = resolve));
    test("is left running", async () => {
      (await start("worker")).once("exit", () => secondTestRuns.then(() => start("worker")).then(restarted));
    });
    test("sees a restart", async () => {
      allowRestart();
      const keepAlive = setInterval(() => {}, 1000);
      await replacement;
      clearInterval(keepAlive);
    });
    test("leaks the same command", async () => {
      await start("worker");
    });
  });
}

function strict({ test }) {
  test("awaits the exit", async () => stop(await start("awaited")));
  test("only signals", async () => {
    // The child takes a moment to obey, well within the settle.
    const slow = 'process.on("SIGTERM", () => setTimeout(process.exit, 300)); require(process.argv[1])';
    const child = spawn(process.execPath, ["-e", slow, ...strayArguments("signalled")], { stdio: ["ignore", "pipe", "ignore"] });
    await once(child.stdout, "data");
    forget(child).kill();
  });
}

module.exports = (runner, origins) => {
  const groups = { lines: [origins, sharing, supervisor], strict: [strict] };
  for (const declare of groups[process.env.STRAY_CASE]) declare(runner);
};
