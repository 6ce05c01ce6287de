// The stack of a test that hangs.

import assert from "node:assert/strict";
import { test } from "node:test";
import { run } from "./harness.mjs";

function stackOf(t, runner, file) {
  const { status, report } = run(t, runner, [file], { guard: ["--test-timeout=5s", "--grace=0"] });
  assert.equal(status, 124);
  return String(report.hang.stacks[0].text);
}

for (const [runner, extension] of [
  ["node-test", "mjs"],
  ["vitest", "mjs"],
  ["jest", "cjs"],
]) {
  test(`${runner} shows where a busy test is`, (t) => {
    assert.match(stackOf(t, runner, `spinning.test.${extension}`), /^at spinForAWhile .*spinning\.test/m);
  });
}

test("a test that waits has no stack, but shows what keeps its process alive", (t) => {
  assert.match(stackOf(t, "node-test", "waiting.test.mjs"), /no JavaScript is running.*Timeout/);
});
