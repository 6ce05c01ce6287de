// Runs a copy of a fixture project under its real runner, with this package installed as a user would have it.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { isRunning } from "./projects/common/processes.cjs";

const packageRoot = join(import.meta.dirname, "..");
/** A folder whose node_modules has the runners. Point it elsewhere to try other versions. */
const runnersRoot = process.env.NOSTRAY_NODE_RUNNERS ?? packageRoot;

export const hasRedis = !spawnSync("redis-server", ["--version"]).error;

const lines = (path) => (existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : []);

const VITEST = join(runnersRoot, "node_modules/vitest/vitest.mjs");
const JEST = join(runnersRoot, "node_modules/jest/bin/jest.js");

const COMMANDS = {
  vitest: () => [VITEST, "run", "--reporter=./reporter.mjs"],
  "vitest-bench": () => [VITEST, "bench", "--run"],
  "vitest-projects": () => [VITEST, "run"],
  mocha: () => [
    join(runnersRoot, "node_modules/mocha/bin/mocha.js"),
    // Mocha looks for a package beside itself, and here it is not installed in the project.
    "--require=../node_modules/nostray/lib/mocha.js",
    "--reporter=./reporter.cjs",
    "--timeout=90s",
  ],
  jest: () => [JEST],
  "jest-projects": () => [JEST],
  "node-test": (results) => [
    "--import=nostray/node-test",
    "--test",
    "--test-reporter=./reporter.mjs",
    `--test-reporter-destination=${results}`,
  ],
};

function install() {
  const copies = join(runnersRoot, ".scratch");
  mkdirSync(copies, { recursive: true });
  const root = mkdtempSync(join(copies, "project-"));
  cpSync(join(import.meta.dirname, "projects"), root, { recursive: true });
  writeFileSync(join(root, "package.json"), "{}");
  for (const name of ["package.json", "lib"]) {
    cpSync(join(packageRoot, name), join(root, "node_modules/nostray", name), { recursive: true });
  }
  cpSync(join(root, "common/library.cjs"), join(root, "node_modules/library/index.js"));
  writeFileSync(join(root, "node_modules/library/package.json"), '{"main":"index.js"}');
  return root;
}

/**
 * `guard` holds the options of `nostray run`, or is null for none. `files` are added to the project.
 * In the result, `failures` maps each failed test to
 * the strays and errors that its message names, and `texts` to the message.
 */
export function run(runner, args, options = {}) {
  // Short, as a socket's path must be.
  const scratch = mkdtempSync(join(tmpdir(), "ns-"));
  const root = install();
  try {
    for (const [name, text] of Object.entries(options.files ?? {})) writeFileSync(join(root, runner, name), text);
    return runIn(root, scratch, runner, args, options);
  } finally {
    for (const folder of [root, scratch]) rmSync(folder, { recursive: true });
  }
}

function runIn(root, scratch, runner, args, { guard = [], env = {} }) {
  const [results, ledger, report] = ["results", "ledger", "report"].map((name) => join(scratch, name));
  const inherited = Object.entries(process.env).filter(([name]) => !/^(NOSTRAY_|NODE_TEST_)/.test(name));

  const command = [process.execPath, ...COMMANDS[runner](results), ...args];
  const options = ["--settle=50ms", "--timeout=5m", `--json=${report}`];
  if (guard) command.unshift(process.env.NOSTRAY_BIN, "run", ...options, ...guard, "--");
  const { status, stdout, stderr, error } = spawnSync(command[0], command.slice(1), {
    cwd: join(root, runner.replace("-bench", "")),
    env: { ...Object.fromEntries(inherited), RESULTS: results, STRAY_LEDGER: ledger, ...env },
    encoding: "utf8",
  });
  assert.ifError(error);
  const pids = lines(ledger).map(Number);
  assert.deepEqual(pids.filter(isRunning), [], "processes are left");

  const output = stripVTControlCharacters(stdout + stderr);
  const tests = lines(results).map((line) => JSON.parse(line));
  const mentions = (text) => [...new Set(text.match(/stray-(?<!nostray-)[a-z-]+|ordinary-error/g))].sort();
  // Mocha reports each error of a test as a failure of its own.
  const texts = {};
  for (const { name, failed, text } of tests) if (failed) texts[name] = `${texts[name] ?? ""}${text}\n`;
  return {
    status,
    output,
    passed: tests.filter((test) => !test.failed).map((test) => test.name),
    failures: Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, mentions(text)])),
    texts,
    report: guard ? JSON.parse(readFileSync(report, "utf8")) : undefined,
  };
}
