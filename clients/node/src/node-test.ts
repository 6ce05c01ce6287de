// `node --import nostray/node-test --test`
//
// The public hooks of node:test say nothing about suites or concurrency, and run before a test's own `after`. So this
// works on the runner's objects, which are async resources, and leaves alone any that has an unknown shape.

import { createHook } from "node:async_hooks";
import { setImmediate } from "node:timers";
import { TEST_VARIABLE } from "./labels.js";
import { fileName, guarded, Scope, warn, within } from "./scope.js";

interface Hook {
  fn: object;
  run(): unknown;
}

/** What is used here of Node's `Test` and `Suite`. */
interface Test {
  name: string;
  parent: Test | null;
  fn: object;
  concurrency: number;
  activeSubtests: number;
  skipped: boolean;
  error: unknown;
  hooks: Record<"before" | "after", Hook[]>;
  run(): Promise<void>;
  runHook(hook: string, args: unknown): Promise<void>;
  getRunArgs(): unknown;
  diagnostic(message: string): void;
}

const METHODS = ["run", "runHook", "getRunArgs", "diagnostic"] as const;

// Taken now, before a test can mock the timers.
const nextTurn = setImmediate;

const scopes = new WeakMap<Test, Scope>();
/** For each test, the answers from the keeper that its subtests are waiting for. */
const delays = new WeakMap<Test, Set<Promise<unknown>>>();
let file: Scope | undefined;

function fileScope(): Scope {
  if (file) return file;
  const scope = new Scope({ name: fileName(process.cwd(), process.argv[1] ?? "") || "node --test", kind: "fixture" });
  // The root's `after` hooks are no sign of the end: they run whenever the queue of tests is empty.
  process.once("beforeExit", () => {
    void scope.end().then((leak) => {
      if (!leak) return;
      warn(leak.message);
      process.exitCode = 1;
    });
  });
  return (file = scope);
}

/** Called from inside the constructor of `test`, when it has methods but no fields yet. */
function guard(test: Test): void {
  const run = test.run.bind(test);
  test.run = async () => {
    const { parent } = test;
    if (!parent || test.skipped || !Array.isArray(test.hooks?.after)) return run();
    // `run` counts itself as running at once. Do the same while we wait, or Node would start a sibling too.
    parent.activeSubtests++;
    // A `before` hook may still be at work, and what it starts is the parent's. `run` reports its failure.
    await parent.runHook("before", parent.getRunArgs()).catch(() => undefined);
    const scope = begin(test, parent);
    await delay(parent, scope.begun);
    parent.activeSubtests--;
    await run();
    // A test that was aborted before it started runs no hooks.
    await scope.end();
  };
}

function begin(test: Test, parent: Test): Scope {
  const outer = scopes.get(parent) ?? fileScope();
  const isSuite = test.constructor.name === "Suite";
  const scope = new Scope({
    name: `${outer.name} > ${test.name}`,
    kind: isSuite ? "fixture" : "test",
    parent: outer,
    overlapping: parent.concurrency > 1,
  });
  scopes.set(test, scope);
  if (scope.overlapping) {
    for (const step of [test, ...test.hooks.before]) step.fn = within(() => scope, step.fn);
  }
  endAfterLastHook(test, parent, scope);
  return scope;
}

function endAfterLastHook(test: Test, parent: Test, scope: Scope): void {
  // Node skips `runHook` for a test that has no such hook.
  test.hooks.after.push({ fn: {}, run: () => undefined });
  const runHook = test.runHook.bind(test);
  let reported = false;
  const end = async (hasFailed: boolean): Promise<Error | undefined> => {
    await subtestsCaughtUp(test);
    const leak = await scope.end(hasFailed);
    // Node runs the hooks again after one has thrown.
    if (reported) return undefined;
    reported = true;
    return leak;
  };
  test.runHook = async (hook, args) => {
    if (hook !== "after") return runHook(hook, args);
    const failure = await runHook(hook, args).then(
      () => undefined,
      (error: Error) => error,
    );
    const leak = await delay(parent, end(Boolean(failure ?? test.error)));
    // Node reports one error for each test, and the test's own takes priority over the leak.
    if (leak && (failure ?? test.error)) test.diagnostic(leak.message);
    const error = failure ?? leak;
    if (error) throw error;
  };
}

function delay<Value>(parent: Test, answer: Promise<Value>): Promise<Value> {
  const pending = delays.get(parent) ?? new Set();
  delays.set(parent, pending.add(answer));
  return answer.finally(() => pending.delete(answer));
}

/** Node 20 cancels a subtest that outlasts its parent. One that is late only because of the keeper must not be. */
async function subtestsCaughtUp(test: Test): Promise<void> {
  if (test.activeSubtests === 0) return;
  for (;;) {
    await new Promise((resolve) => nextTurn(resolve));
    const pending = delays.get(test);
    if (!pending?.size) return;
    await Promise.all(pending);
  }
}

if (guarded) {
  createHook({
    init(_id, type, _trigger, resource) {
      if (type !== "Test" || !["Test", "Suite"].includes(resource.constructor.name)) return;
      if (METHODS.every((method) => typeof Reflect.get(resource, method) === "function")) guard(resource as Test);
    },
  }).enable();

  // A test's forks and workers inherit the `--import`. They also inherit the name, and get no scope of their own.
  if (process.env.NODE_TEST_CONTEXT && !(TEST_VARIABLE in process.env)) await fileScope().begun;
}
