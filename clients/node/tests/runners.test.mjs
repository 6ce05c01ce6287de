import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { hasRedis, run } from "./harness.mjs";

const COMMON_FAILURES = {
  "serial > leaks > plain": ["stray-plain"],
  "serial > leaks > daemon": ["stray-daemon"],
  "serial > tidy suite > leaks beside the server": ["stray-beside"],
  "serial > ordinary failure": ["ordinary-error"],
  "serial > fails and leaks": ["ordinary-error", "stray-failing"],
};

const CONCURRENT_FAILURES = {
  "concurrent > together > empty environment": ["stray-empty"],
  "concurrent > together > daemon": ["stray-concurrent-daemon"],
};

const COMMON_PASSES = [
  "serial > tidy",
  "serial > leaks > is gone before the next test",
  "serial > leaking suite > is not blamed",
  "serial > tidy suite > still has the server",
  "service > starts the service",
  "service > uses it again",
];

const nodeFiles = ["serial", "concurrent", "service", "special", "module"].map((name) => `${name}.test.mjs`);

const RUNNERS = {
  vitest: {
    modes: {
      "forks, serial, in one process": ["--pool=forks", "--no-file-parallelism", "--no-isolate"],
      "forks, parallel": ["--pool=forks", "--maxWorkers=4"],
      "threads, serial": ["--pool=threads", "--no-file-parallelism"],
      "threads, parallel": ["--pool=threads", "--maxWorkers=4"],
    },
    failures: {
      "serial > leaking suite": ["stray-suite"],
      special: ["stray-careless", "stray-skipped"],
    },
    single: "single",
  },
  jest: {
    modes: { serial: ["--runInBand"], parallel: ["--maxWorkers=4"] },
    failures: { serial: ["stray-suite"], special: ["stray-module"] },
    single: "single",
  },
  mocha: {
    modes: { serial: ["*.test.cjs"], parallel: ["--parallel", "--jobs=2", "*.test.cjs"] },
    failures: {
      "serial > leaking suite": ["stray-suite"],
      "special > skips itself": ["stray-skipped"],
      'special > outer > inner > "after each" hook: broken for "is tidied by the outer hook"': ["ordinary-error"],
    },
    single: "single.test.cjs",
    serialOnly: true,
  },
  "node-test": {
    modes: { serial: ["--test-concurrency=1", ...nodeFiles], parallel: ["--test-concurrency=4", ...nodeFiles] },
    failures: {
      "serial > leaking suite": ["stray-suite"],
      "special > parent > leaks": ["stray-subtest"],
      module: ["stray-module"],
    },
    single: "single.test.mjs",
  },
};

test("redis-server is installed", { skip: !hasRedis && process.env.CI !== "true" && "no test leaks it" }, () => {
  assert.ok(hasRedis);
});

for (const [runner, { modes, failures, single, serialOnly }] of Object.entries(RUNNERS)) {
  describe(runner, () => {
    for (const [mode, args] of Object.entries(modes)) {
      test(`${mode}: exactly the leaking tests fail`, () => {
        const result = run(runner, args, { env: hasRedis ? { STRAY_REDIS: "1" } : {} });
        assert.ok(result.passed.length > 0, result.output);
        const redis = hasRedis ? { "serial > leaks > redis": ["stray-redis"] } : {};
        assert.deepEqual(result.failures, { ...COMMON_FAILURES, ...(serialOnly ? {} : CONCURRENT_FAILURES), ...redis, ...failures });
        const passes = [...COMMON_PASSES, ...(serialOnly ? [] : ["concurrent > together > tidy"])];
        assert.deepEqual(passes.filter((name) => !result.passed.includes(name)), []);
        assert.deepEqual(result.passed.filter((name) => name in result.failures), []);
        // Mocha's status is the number of failures.
        assert.ok(runner === "mocha" ? result.status > 1 && result.status < 20 : result.status === 1, `${result.status}`);
        const unnamed = result.report.processes.filter((member) => member.verdict === "leak" && member.test === null);
        assert.deepEqual(unnamed, []);
      });
    }

    test("a leak only warns under --on-leak warn", () => {
      const result = run(runner, [single], { guard: ["--on-leak=warn"], env: { STRAY_SINGLE: "1" } });
      assert.deepEqual([result.status, result.passed], [0, ["single > only"]], result.output);
      assert.match(result.output, /single\.test\..js > only/);
    });

    test("does nothing without the guard", () => {
      const result = run(runner, [single], { guard: null });
      assert.deepEqual([result.status, result.passed], [0, ["single > only"]], result.output);
      assert.doesNotMatch(result.output, /nostray:/);
    });
  });
}
