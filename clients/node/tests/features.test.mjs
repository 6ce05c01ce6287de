// Origins, shared processes, strict mode and pools, under each real runner.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { before, describe, test } from "node:test";
import { share } from "../lib/test.cjs";
import { run } from "./harness.mjs";

const CASES = {
  vitest: { args: [], file: "cases.mjs" },
  jest: { args: [], file: "cases.cjs" },
  "node-test": { args: ["--require=tsx/cjs", "cases.cjs"] },
  mocha: { args: ["--require=tsx/cjs", "cases.cjs"] },
};

const source = readFileSync(join(import.meta.dirname, "projects/common/origins.ts"), "utf8").split("\n");
const lineOf = (label) => source.findIndex((text) => text.endsWith(`// stray-${label}`)) + 1;
const leaksOf = ({ report }) => report.processes.filter(({ verdict }) => verdict === "leak");
const named = (result, label) => result.report.processes.filter(({ argv }) => argv.includes(`stray-${label}`));
const failuresIn = ({ failures }, suite) => Object.keys(failures).filter((name) => name.startsWith(`cases > ${suite} > `));

for (const [runner, { args, file }] of Object.entries(CASES)) {
  describe(runner, () => {
    let result;
    before(() => {
      result = run(runner, args, { env: { STRAY_CASE: "lines", STRAY_FILE: file } });
    });

    test("a leak has the line of the TypeScript source that started it", () => {
      // Only Linux can place a daemon that has no environment.
      for (const label of ["shell", "synchronous", "library", "second", ...(process.platform === "linux" ? ["bare"] : [])]) {
        const line = lineOf(label);
        const places = named(result, label).map(({ origin }) => origin && `${basename(origin.file)}:${origin.line}`);
        assert.deepEqual(places, [`origins.ts:${line}`], `${label}\n${result.output}`);
        assert.ok(Object.values(result.texts).some((text) => text.includes(`origins.ts:${line}`)), label);
      }
    });

    test("a leak with no frame of the user's has no line", () => {
      assert.deepEqual(named(result, "unknown").map(({ origin }) => origin), [null]);
    });

    test("a shared process fails no test, and is a leak only if it outlasts the run", () => {
      assert.deepEqual(failuresIn(result, "lazy"), []);
      assert.ok(result.passed.includes("cases > lazy > uses them"));
      assert.deepEqual(named(result, "helper"), []);
      assert.deepEqual(named(result, "forgotten").map(({ verdict }) => verdict), ["leak"]);
    });

    test("a helper that is not shared fails its test with the remedy", () => {
      assert.match(result.texts["cases > unmarked > starts a helper"], /share\(child\) from "nostray\/test"/);
    });

    test("a failure after a stop says that something was stopped", () => {
      assert.match(result.output, /stopped after .*starts a helper; if this test needed it/);
    });

    test("a restarted worker fails no other test, but a second leak of its command does", () => {
      const names = ["is left running", "leaks the same command"].map((name) => `cases > supervisor > ${name}`);
      assert.deepEqual(failuresIn(result, "supervisor"), names);
    });

    test("strict mode fails a test that did not await the exit", { skip: process.platform === "win32" }, () => {
      const env = { STRAY_CASE: "strict", STRAY_FILE: file, NOSTRAY_STRICT: "1" };
      const { failures, passed, output } = run(runner, args, { guard: ["--settle=30s"], env });
      assert.deepEqual([Object.keys(failures), passed], [["cases > only signals"], ["cases > awaits the exit"]], output);
    });
  });
}

test("vitest's vm pools name the line of a synchronous call too", { skip: process.platform !== "linux" }, () => {
  const result = run("vitest", ["--pool=vmForks", "-t", "beside"], { env: { STRAY_CASE: "lines", STRAY_FILE: "cases.mjs" } });
  assert.deepEqual(named(result, "second").map(({ origin }) => origin?.line), [lineOf("second")], result.output);
});

test("tinypool's open pools change no result under warn or a baseline, and are one leak each", (t) => {
  const folder = mkdtempSync(join(tmpdir(), "ns-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const baseline = `--baseline=${join(folder, "baseline.toml")}`;
  const results = [["--on-leak=warn"], [baseline, "--update-baseline"], [baseline]].map((guard) =>
    run("vitest", [], { guard, env: { STRAY_FILE: "pool.mjs" } }),
  );
  for (const { status, passed, output } of results) assert.deepEqual([status, passed.length], [0, 3], output);
  assert.deepEqual(
    leaksOf(results[0]).map((leak) => leak.test),
    ["first", "second"].map((name) => `pool.mjs > leaves the ${name} pool open`),
  );
});

for (const guard of [[], null]) {
  test(`vitest bench runs ${guard ? "with" : "without"} the guard`, () => {
    const { status, output } = run("vitest-bench", [], { guard });
    assert.equal(status, 0, output);
    assert.match(output, /adds up +[\d,]+\.\d/);
  });
}

for (const runner of ["vitest-projects", "jest-projects"]) {
  test(`${runner}: projects that lack the plugin get a warning, and its remedy works`, () => {
    const warning = /no test was checked: the `projects` of/;
    assert.match(run(runner, []).output, warning);
    const { status, output } = run(runner, [], { env: { STRAY_REMEDY: "1", STRAY_SINGLE: "1" } });
    assert.equal(status, 1, output);
    assert.match(output, /outlived this test/);
    assert.doesNotMatch(output, warning);
  });
}

test("a stale socket costs one warning that names the remedy, and fails nothing", () => {
  const env = { NOSTRAY_SOCKET: join(import.meta.dirname, "gone") };
  const { status, passed, output } = run("mocha", ["single.test.cjs"], { guard: null, env });
  assert.deepEqual([status, passed], [0, ["single > only"]], output);
  assert.match(output, /^nostray: .*NOSTRAY_SOCKET is left over.*nostray run --.*\n$/);
});

test("share does nothing without a plugin, and refuses what is no process", () => {
  assert.equal(share(process), process);
  for (const target of [undefined, 0, -1, 1.5, Promise.resolve()]) assert.throws(() => share(target), /takes a child process/);
});
