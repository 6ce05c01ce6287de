// Checks what the caller passed, and turns it into the command line of `nostray contain`.

import { constants } from "node:os";
import { inspect } from "node:util";
import { codedError, invalidArgument } from "./errors.cjs";
import type { Signal, TreeOptions } from "./types.cjs";

/** Sorts out `(command, args?, options?)`, in which `args` may be left out as it may in `child_process`. */
export function parseCall<Options extends TreeOptions>(
  command: string,
  args: readonly string[] | Options | undefined,
  options: Options | undefined,
): [argv: string[], options: Partial<Options>] {
  if (typeof command !== "string" || command === "") {
    throw invalidArgument(`the command must be a program's name, not ${inspect(command)}`);
  }
  if (Array.isArray(args)) return [[command, ...args.map(String)], options ?? {}];
  if (typeof (args ?? {}) !== "object") throw invalidArgument(`args must be an array, not ${inspect(args)}`);
  return [[command], (args as Options | undefined) ?? options ?? {}];
}

/** The protocol takes whole milliseconds. Rounding up keeps a tiny timeout from becoming 0, which means none. */
export function milliseconds(name: string, value: number | undefined): number | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === "number" && value >= 0) return Math.min(Math.ceil(value), Number.MAX_SAFE_INTEGER);
  throw codedError("ERR_OUT_OF_RANGE", `${name} must be a number of milliseconds, not ${inspect(value)}`, RangeError);
}

function checkedCount(name: string, value: number): number {
  if (Number.isSafeInteger(value) && value >= 0) return value;
  throw codedError("ERR_OUT_OF_RANGE", `${name} must be a whole number, 0 or more, not ${inspect(value)}`, RangeError);
}

function checkedSize(size: number | string): number | string {
  if (typeof size !== "string") return checkedCount("maxMemory", size);
  if (/^(\d+\.?\d*|\.\d+) *([kmgt]i?)?b?$/i.test(size)) return size;
  throw invalidArgument(`maxMemory must be bytes, or a size such as "512M", not ${inspect(size)}`);
}

export function nameOfSignal(number: number | null): NodeJS.Signals | null {
  const [name] = Object.entries(constants.signals).find(([, value]) => value === number) ?? [];
  return (name as NodeJS.Signals | undefined) ?? null;
}

export function checkedSignal(signal: Signal): NodeJS.Signals {
  const name = typeof signal === "number" ? nameOfSignal(signal) : String(signal).toUpperCase();
  if (name !== null && Object.hasOwn(constants.signals, name)) return name as NodeJS.Signals;
  throw codedError("ERR_UNKNOWN_SIGNAL", `Unknown signal: ${signal}`, TypeError);
}

/** The arguments of `nostray` up to `--control`. A bad option throws here, before anything has been opened. */
export function containArguments(options: TreeOptions): string[] {
  const { signal, killSignal, stopOrder, maxMemory, maxProcesses } = options;
  if (signal !== undefined && typeof signal?.addEventListener !== "function") {
    throw invalidArgument(`signal must be an AbortSignal, not ${inspect(signal)}; killSignal names the signal to send`);
  }
  if (![undefined, "parents-first", "together"].includes(stopOrder)) {
    throw invalidArgument(`stopOrder must be "parents-first" or "together", not ${inspect(stopOrder)}`);
  }
  // Unknown options are ignored, as in `child_process`, but a caller who passes this one expects a wait.
  if ("ready" in options) throw invalidArgument("ready is no option; after spawn, use await tree.ready({ port: 3000 })");
  // The connection alone would not do as the owner: a process forked by an addon could keep it open.
  const words = ["contain", `--owner=${process.pid}`];
  for (const name of ["timeout", "idleTimeout", "grace", "settle", "confirmWithin", "eofWait"] as const) {
    const value = milliseconds(name, options[name]);
    if (value !== undefined) words.push(`--${name.replace(/[A-Z]/, "-$&").toLowerCase()}=${value}ms`);
  }
  if (maxMemory !== undefined) words.push(`--max-memory=${checkedSize(maxMemory)}`);
  if (maxProcesses !== undefined) words.push(`--max-processes=${checkedCount("maxProcesses", maxProcesses)}`);
  if (killSignal !== undefined) words.push(`--signal=${checkedSignal(killSignal)}`);
  if (stopOrder !== undefined) words.push(`--stop-order=${stopOrder}`);
  if (options.hold) words.push("--hold");
  if (options.untilEmpty) words.push("--until-empty");
  return words;
}
