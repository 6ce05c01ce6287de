// `testRunner: "nostray/jest"`: jest-circus, with a listener added to whichever environment the file uses.

import { createRequire } from "node:module";
import { dirname } from "node:path";
import type { JestEnvironment } from "@jest/environment";
import type { Circus, Config } from "@jest/types";
import { fileName, guarded, Scope, warn, within } from "./scope.js";

type Task = Circus.DescribeBlock | Circus.TestEntry;

type TestRunner = (
  globalConfig: Config.GlobalConfig,
  config: Config.ProjectConfig,
  environment: JestEnvironment,
  runtime: unknown,
  testPath: string,
  ...rest: unknown[]
) => Promise<unknown>;

/** The scopes of one test file. */
class FileScopes {
  readonly #file: Scope;
  readonly #scopes = new Map<Task, Scope>();

  constructor(file: Scope) {
    this.#file = file;
  }

  async handle(event: Circus.Event, state: Circus.State): Promise<void> {
    switch (event.name) {
      case "run_start":
        this.#bindConcurrentTests(state.rootDescribeBlock);
        break;
      case "run_describe_start":
        await this.#scopeOf(event.describeBlock).begun;
        break;
      case "test_started":
        await this.#scopeOf(event.test).begun;
        break;
      case "test_done":
        await this.#end(event.test, event.test.errors);
        break;
      case "run_describe_finish":
        // Jest reports a failed `afterAll` in the same place.
        await this.#end(event.describeBlock, state.unhandledErrors);
        break;
      default:
    }
  }

  /** Jest 29 calls a concurrent test before it announces it, so the call itself may have to begin the scope. */
  #bindConcurrentTests(block: Circus.DescribeBlock): void {
    for (const child of block.children) {
      if (child.type === "describeBlock") this.#bindConcurrentTests(child);
      else if (child.concurrent) child.fn = within(() => this.#scopeOf(child), child.fn);
    }
  }

  #scopeOf(task: Task): Scope {
    if (!task.parent) return this.#file;
    let scope = this.#scopes.get(task);
    if (!scope) {
      scope = new Scope({
        name: this.#nameOf(task),
        kind: task.type === "test" ? "test" : "fixture",
        parent: this.#scopes.get(task.parent) ?? this.#file,
        overlapping: task.type === "test" && task.concurrent,
      });
      this.#scopes.set(task, scope);
    }
    return scope;
  }

  #nameOf(task: Task): string {
    return task.parent ? `${this.#nameOf(task.parent)} > ${task.name}` : this.#file.name;
  }

  async #end(task: Task, errors: unknown[]): Promise<void> {
    const leak = await this.#scopeOf(task).end(task.type === "test" && errors.length > 0);
    this.#scopes.delete(task);
    if (leak) errors.push(leak);
  }

  /** Ends the scopes that are still open because an error kept jest from announcing their end. */
  async abandon(): Promise<void> {
    for (const scope of [this.#file, ...this.#scopes.values()].reverse()) {
      const leak = await scope.end();
      if (leak) warn(leak.message);
    }
  }
}

/** Resolves jest-circus from the running jest, so that the versions match and the project need not depend on it. */
function loadCircus(rootDir: string): TestRunner {
  const require = createRequire(import.meta.url);
  const paths = [...(require.main ? [dirname(require.main.filename)] : []), rootDir];
  const circus = require(require.resolve("jest-circus/runner", { paths })) as TestRunner & { default?: TestRunner };
  return circus.default ?? circus;
}

const runTestFile: TestRunner = async (...args) => {
  const [, config, environment, , testPath] = args;
  const circus = loadCircus(config.rootDir);
  if (!guarded) return circus(...args);

  const project = config.displayName ? `[${config.displayName.name}] ` : "";
  const file = new Scope({ name: project + fileName(config.rootDir, testPath), kind: "fixture" });
  const scopes = new FileScopes(file);
  const ownHandler = environment.handleTestEvent?.bind(environment) as FileScopes["handle"] | undefined;
  // The scope surrounds the environment's own handler. Some events are dispatched without waiting, so that
  // handler must be reached before any `await`.
  const handler: FileScopes["handle"] = async (event, state) => {
    const begins = event.name === "run_describe_start" || event.name === "test_started";
    if (begins) await scopes.handle(event, state);
    await ownHandler?.(event, state);
    if (!begins) await scopes.handle(event, state);
  };
  environment.handleTestEvent = handler;

  await file.begun;
  try {
    return await circus(...args);
  } catch (error) {
    await scopes.abandon();
    throw error;
  } finally {
    await file.end();
  }
};

export default runTestFile;
