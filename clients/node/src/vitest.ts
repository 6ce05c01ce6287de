// `test: { runner: "nostray/vitest" }`

import * as vitest from "vitest";
import type { RunnerTask, RunnerTaskResultPack, RunnerTestFile, RunnerTestSuite } from "vitest";
import { fileName, guarded, Scope } from "./scope.js";
import { scopeSharedFixtures } from "./vitest-fixtures.js";

/** Where vitest kept its runner before 4.1. */
const OLD_RUNNERS = "vitest/runners";

type Runners = Pick<typeof vitest, "TestRunner"> & Partial<Pick<typeof vitest, "BenchmarkRunner">>;

async function loadRunners(): Promise<Runners> {
  if ((vitest as Partial<Runners>).TestRunner) return vitest;
  const old = (await import(OLD_RUNNERS)) as Record<string, unknown>;
  return { TestRunner: old.VitestTestRunner, BenchmarkRunner: old.NodeBenchmarkRunner } as Runners;
}

const { TestRunner, BenchmarkRunner } = await loadRunners();

/** Vitest adds this method to a runner. */
interface Reporting {
  onTaskUpdate?(results: RunnerTaskResultPack[], events: never[]): Promise<void>;
}

class GuardedRunner extends TestRunner {
  readonly #scopes = new Map<RunnerTask, Scope>();

  // eslint-disable-next-line @typescript-eslint/no-misused-promises -- vitest awaits every hook of a runner
  override async onCollectStart(file: RunnerTestFile): Promise<void> {
    super.onCollectStart(file);
    // Without isolation, a process that a module starts as it loads also serves later files.
    if (this.config.isolate) await this.#begin(file);
  }

  override async onBeforeRunSuite(suite: RunnerTestSuite): Promise<void> {
    if (suite === suite.file) scopeSharedFixtures(vitest.test);
    await this.#begin(suite);
    await super.onBeforeRunSuite(suite);
  }

  override async onBeforeRunTask(test: RunnerTask): Promise<void> {
    await this.#begin(test);
    await super.onBeforeRunTask(test);
  }

  /** A test that skips itself gets no `onAfterRunTask`, and loses its errors: its suite reports the leak. */
  async onAfterRetryTask(test: RunnerTask): Promise<void> {
    if (test.result?.state === "skip") await this.#scopes.get(test)?.end();
  }

  // eslint-disable-next-line @typescript-eslint/no-misused-promises -- as above
  override async onAfterRunTask(test: RunnerTask): Promise<void> {
    await this.#end(test);
    super.onAfterRunTask(test);
  }

  override async onAfterRunSuite(suite: RunnerTestSuite): Promise<void> {
    for (const child of suite.tasks) await this.#end(child, suite);
    await this.#end(suite);
    // Vitest 3 has sent the suite's result by now.
    if (suite.result?.errors) await (this as Reporting).onTaskUpdate?.([[suite.id, suite.result, suite.meta]], []);
    await super.onAfterRunSuite(suite);
  }

  // eslint-disable-next-line @typescript-eslint/no-misused-promises -- as above
  override async onAfterRunFiles(): Promise<void> {
    // What remains is a file that failed to load.
    for (const task of [...this.#scopes.keys()].reverse()) await this.#end(task);
    super.onAfterRunFiles();
  }

  /** Call this before any `await`, or `enter` will not apply to the vitest function that runs the task. */
  #begin(task: RunnerTask): Promise<unknown> | undefined {
    if (this.#scopes.has(task) || task.mode === "skip" || task.mode === "todo") return undefined;
    const parent = parentOf(task);
    const scope = new Scope({
      name: this.#nameOf(task),
      kind: task.type === "test" ? "test" : "fixture",
      parent: parent && this.#scopes.get(parent),
      overlapping: parent && task.concurrent,
    });
    this.#scopes.set(task, scope);
    scope.enter();
    return scope.begun;
  }

  async #end(task: RunnerTask, blamed: RunnerTask = task): Promise<void> {
    const scope = this.#scopes.get(task);
    this.#scopes.delete(task);
    const leak = await scope?.end(task.type === "test" && task.result?.state === "fail");
    if (!leak) return;
    const { name, message, stack } = leak;
    const result = (blamed.result ??= { state: "fail" });
    result.state = "fail";
    (result.errors ??= []).push({ name, message, stack });
  }

  #nameOf(task: RunnerTask): string {
    const parent = parentOf(task);
    if (parent) return `${this.#nameOf(parent)} > ${task.name}`;
    // Two projects may run one file in two threads at once.
    const { projectName, filepath } = task.file;
    return (projectName ? `[${projectName}] ` : "") + fileName(this.config.root, filepath);
  }
}

function parentOf(task: RunnerTask): RunnerTestSuite | undefined {
  return task === task.file ? undefined : (task.suite ?? task.file);
}

// `vitest bench` takes the configured runner too, in place of the one that it has for benchmarks.
const Runner: typeof vitest.TestRunner = new Proxy(guarded ? GuardedRunner : TestRunner, {
  construct(target, args: ConstructorParameters<typeof TestRunner>, subclass) {
    const isBenchmark = (args[0] as { mode?: string }).mode === "benchmark";
    return isBenchmark && BenchmarkRunner ? new BenchmarkRunner(...args) : (Reflect.construct(target, args, subclass) as object);
  },
});

export default Runner;
