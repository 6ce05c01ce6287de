// Watches what `node:child_process` starts, and puts NOSTRAY_TEST and NOSTRAY_ORIGIN into its environment.
//
// `process.env` cannot do that alone: tests that overlap share it, and an `env` option replaces it.

import type { ChildProcess } from "node:child_process";
import { syncBuiltinESMExports } from "node:module";

// An import would make vitest's vm pools copy the functions before they are wrapped, and give the tests those copies.
const childProcess = process.getBuiltinModule("node:child_process");

export const TEST_VARIABLE = "NOSTRAY_TEST";
export const ORIGIN_VARIABLE = "NOSTRAY_ORIGIN";

/** What to do about one call. */
export interface Label {
  /** These are set in an environment that has inherited NOSTRAY_TEST. */
  readonly variables: Record<string, string>;
  /** If true, only the variables identify the test, so they are set in any other environment too. */
  readonly concurrent: boolean;
  /** Called when the call returns or throws, with its child if that is still running. */
  finished(child: ChildProcess | undefined): void;
}

export interface Plugin {
  /** Called just before each call that starts a process. */
  label(): Label;
  /** Does the work of `share` in test.cts. */
  share(target: number | string): void;
}

type Callable = (...args: unknown[]) => unknown;

/**
 * The plugin is kept on a class of Node's, which every copy of this package sees. Vitest's vm pools load this module
 * anew for each file, and the first copy's wrappers serve them all. Jest loads test.cts inside its sandbox.
 */
const PLUGIN = Symbol.for("nostray.plugin");

/** Call this before a module can keep an unwrapped function. */
export function labelChildren(plugin: Plugin): void {
  const isWrapped = PLUGIN in childProcess.ChildProcess;
  Reflect.set(childProcess.ChildProcess, PLUGIN, plugin);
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
      const label = (Reflect.get(ChildProcess, PLUGIN) as Plugin).label();
      try {
        edit(args, label);
        return Reflect.apply(original, self, args);
      } finally {
        label.finished(self instanceof ChildProcess && self.pid !== undefined ? self : undefined);
      }
    },
  });
  Reflect.set(owner, method, wrapper);
}

function labelPairs([options]: unknown[], { variables, concurrent }: Label): void {
  if (!isRecord(options) || !Array.isArray(options.envPairs)) return;
  const pairs = options.envPairs as string[];
  if (!concurrent && !pairs.some((pair) => pair.startsWith(`${TEST_VARIABLE}=`))) return;
  const others = pairs.filter((pair) => !Object.keys(variables).some((name) => pair.startsWith(`${name}=`)));
  options.envPairs = [...others, ...Object.entries(variables).map(([name, value]) => `${name}=${value}`)];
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
  args[position] = { ...options, env: { ...env, ...label.variables } };
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
