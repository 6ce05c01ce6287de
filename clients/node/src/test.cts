// `nostray/test`: what a test can tell the guard. It is CommonJS so that jest can load it with no transform.

import { ChildProcess } from "node:child_process";

/** The key and the shape that labels.ts gives the plugin. */
const PLUGIN = Symbol.for("nostray.plugin");
interface Plugin {
  share(target: number | string): void;
}

/**
 * Says that later tests use this process too. No test is then blamed for it or its descendants, and it is a leak only
 * if it is still running when the run ends. Without the guard and a plugin, nothing happens.
 *
 * @param target A child, a pid, or a text in the command line of the processes that the current test has started.
 * @returns The target, so that `share(spawn(…))` gives the child.
 */
export function share<Target extends { readonly pid?: number | undefined } | number | string>(target: Target): Target {
  const given: unknown = target;
  const isChild = typeof given === "object" && given !== null && ("pid" in given || "spawnfile" in given);
  const wanted = isChild ? (given as { pid?: unknown }).pid : given;
  // A child that failed to start has no pid, and reports that by itself.
  if (isChild && wanted === undefined) return target;
  if (typeof wanted !== "string" && !(typeof wanted === "number" && Number.isInteger(wanted) && wanted > 0)) {
    throw new TypeError(`nostray: share() takes a child process, a pid, or a part of a command line, not ${String(wanted)}`);
  }
  // A test that mocks `node:child_process` may have left no class.
  (Reflect.get(ChildProcess ?? {}, PLUGIN) as Plugin | undefined)?.share(wanted);
  return target;
}
