/** @jest-environment ./environment.cjs */

const { daemonize } = require("../common/processes.cjs");

daemonize("module");

test("keeps its own environment", () => expect(globalThis.announced).toBe("keeps its own environment"));

test.concurrent("takes a callback", (done) => {
  setImmediate(done);
});

test.skip("is skipped", () => {});

test("leaves the timers mocked", () => {
  jest.useFakeTimers();
});
