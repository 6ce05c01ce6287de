// The stack of a test that hangs. These tests are not in the projects, which other tests run whole.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { run } from "./harness.mjs";

const SPINNING = `
function spinForAWhile() {
  for (const end = Date.now() + 60_000; Date.now() < end; );
}
test("spins", () => spinForAWhile());`;

const WAITING = `
test("waits", () => new Promise((resolve) => setTimeout(resolve, 60_000)));`;

function stackOf(runner, file, text) {
  const { status, report } = run(runner, [file], { guard: ["--test-timeout=3s", "--grace=0"], files: { [file]: text } });
  assert.equal(status, 124);
  return String(report.hang.stacks[0].text);
}

for (const [runner, file, imports] of [
  ["node-test", "hang.test.mjs", 'import { test } from "node:test";'],
  ["vitest", "hang.test.mjs", 'import { test } from "vitest";'],
  ["jest", "hang.test.cjs", ""],
]) {
  test(`${runner} shows where a busy test is`, () => {
    assert.match(stackOf(runner, file, imports + SPINNING), /^at spinForAWhile .*hang\.test/m);
  });
}

test("a test that waits has no stack, but shows what keeps its process alive", () => {
  const stack = stackOf("node-test", "hang.test.mjs", `import { test } from "node:test";${WAITING}`);
  assert.match(stack, /no JavaScript is running.*Timeout/);
});

test("a process with little address space to spare is not aborted", { skip: process.platform !== "linux" }, (t) => {
  const folder = mkdtempSync(join(tmpdir(), "nostray-stacks-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const module = JSON.stringify(new URL("../lib/stacks.js", import.meta.url).href);
  const script = `import(${module}).then((it) => { it.offerStacks(); setTimeout(() => {}, 1000); });`;
  const size = `${script} process.on("exit", () => console.log(fs.readFileSync("/proc/self/status", "latin1")));`;
  const alone = spawnSync(process.execPath, ["-e", size], { env: {}, encoding: "latin1" });
  const kibibytes = Number(/VmPeak:\s+(\d+)/.exec(alone.stdout)[1]) + 64 * 1024;
  const limited = ["-c", `ulimit -v ${kibibytes} && exec "$0" -e "$1"`, process.execPath, script];
  const { status, stderr } = spawnSync("/bin/sh", limited, { env: { NOSTRAY_STACKS: folder }, encoding: "utf8" });
  assert.equal(status, 0, stderr);
});
