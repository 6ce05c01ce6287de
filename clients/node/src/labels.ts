// Puts NOSTRAY_TEST into the environment of what `node:child_process` starts.
//
// `process.env` cannot do that alone: tests that overlap share it, and an `env` option replaces it.

import childProcess from "node:child_process";
import { syncBuiltinESMExports } from "node:module";

export const TEST_VARIABLE = "NOSTRAY_TEST";

export interface Label {
  readonly name: string;
  /** The keeper has only the variable to go by, so it is added even to an environment that lacks it. */
  readonly concurrent: boolean;
  /** Told of each child that is still running when the call that started it returns. */
  started(pid: number): void;
}

type Callable = (...args: unknown[]) => unknown;

/** Labels each child with what `current` gives as it starts, until the returned function is called. */
export function labelChildren(current: () => Label | undefined): () => void {
  const intercept = (owner: object, method: string, edit: (args: unknown[], label: Label) => void) => {
    const original = Reflect.get(owner, method) as Callable;
    const replacement = new Proxy(original, {
      apply(target, self, args: unknown[]) {
        const label = current();
        if (label) edit(args, label);
        const result = Reflect.apply(target, self, args);
        if (self instanceof childProcess.ChildProcess && self.pid !== undefined) label?.started(self.pid);
        return result;
      },
    });
    Reflect.set(owner, method, replacement);
    return () => {
      if (Reflect.get(owner, method) === replacement) Reflect.set(owner, method, original);
    };
  };

  const undo = [
    // spawn, exec, execFile and fork all end here, however they were imported.
    intercept(childProcess.ChildProcess.prototype, "spawn", labelPairs),
    intercept(childProcess, "spawnSync", labelOptionsAfterArguments),
    intercept(childProcess, "execFileSync", labelOptionsAfterArguments),
    intercept(childProcess, "execSync", (args, label) => labelOptions(args, 1, label)),
  ];
  syncBuiltinESMExports();
  return () => {
    for (const restore of undo) restore();
    syncBuiltinESMExports();
  };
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
