// Puts NOSTRAY_TEST into the environment of what `node:child_process` starts.
//
// `process.env` cannot do that alone: tests that overlap share it, and an `env` option replaces it.

import childProcess from "node:child_process";
import { syncBuiltinESMExports } from "node:module";

export const TEST_VARIABLE = "NOSTRAY_TEST";

export interface Label {
  readonly name: string;
  /** If true, only the variable identifies the test, so it is added even to an environment that lacks it. */
  readonly concurrent: boolean;
  /** Called for each child that is still running when the call that started it returns. */
  started(pid: number): void;
}

type Callable = (...args: unknown[]) => unknown;
type Source = () => Label | undefined;

/** Vitest's vm pools load this module anew for each file. The first copy's wrappers serve them all. */
const SOURCE = Symbol.for("nostray.label");

/** Labels each child with what `source` gives as it starts. Call it before a module can keep an unwrapped function. */
export function labelChildren(source: Source): void {
  const isWrapped = SOURCE in childProcess.ChildProcess;
  Reflect.set(childProcess.ChildProcess, SOURCE, source);
  if (isWrapped) return;
  // spawn, exec, execFile and fork all end here, however they were imported.
  wrap(childProcess.ChildProcess.prototype, "spawn", labelPairs);
  wrap(childProcess, "spawnSync", labelOptionsAfterArguments);
  wrap(childProcess, "execFileSync", labelOptionsAfterArguments);
  wrap(childProcess, "execSync", (args, label) => labelOptions(args, 1, label));
  syncBuiltinESMExports();
}

function wrap(owner: object, method: string, edit: (args: unknown[], label: Label) => void): void {
  const { ChildProcess } = childProcess;
  const wrapper = new Proxy(Reflect.get(owner, method) as Callable, {
    apply(original, self, args: unknown[]) {
      const label = (Reflect.get(ChildProcess, SOURCE) as Source)();
      if (label) edit(args, label);
      const result = Reflect.apply(original, self, args);
      if (self instanceof ChildProcess && self.pid !== undefined) label?.started(self.pid);
      return result;
    },
  });
  Reflect.set(owner, method, wrapper);
}

function labelPairs([options]: unknown[], label: Label): void {
  if (!isRecord(options) || !Array.isArray(options.envPairs)) return;
  const pairs = options.envPairs as string[];
  const others = pairs.filter((pair) => !pair.startsWith(`${TEST_VARIABLE}=`));
  if (label.concurrent || others.length < pairs.length) {
    options.envPairs = [...others, `${TEST_VARIABLE}=${label.name}`];
  }
}

/** For `(file, args?, options?)`. */
function labelOptionsAfterArguments(args: unknown[], label: Label): void {
  labelOptions(args, isRecord(args[1]) ? 1 : 2, label);
}

function labelOptions(args: unknown[], position: number, label: Label): void {
  const options = args[position] ?? {};
  if (!isRecord(options)) return;
  const given = options.env ?? process.env;
  if (!isRecord(given) || !(label.concurrent || TEST_VARIABLE in given)) return;
  const env: Record<string, unknown> = {};
  // Node passes inherited keys too, which a spread would drop.
  for (const key in given) env[key] = given[key];
  env[TEST_VARIABLE] = label.name;
  args[position] = { ...options, env };
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
