// The library's errors. Where Node has an error for the same thing, these have its `code` and properties.

import { getSystemErrorMap } from "node:util";
import type { Outcome } from "./types.cjs";

/** Some of the tree may still be running. `outcome.processes` has the known survivors, with the fate `running`. */
export class UnconfirmedError extends Error {
  override readonly name = "UnconfirmedError";
  readonly code = "ERR_NOSTRAY_UNCONFIRMED";

  constructor(
    cause: string,
    readonly outcome: Outcome,
  ) {
    super(`cannot confirm that the command's processes are gone: ${cause}`);
  }
}

export function codedError(code: string, message: string, kind: ErrorConstructor = Error): Error {
  return Object.assign(new kind(message), { code });
}

export function invalidArgument(message: string): Error {
  return codedError("ERR_INVALID_ARG_VALUE", message, TypeError);
}

export function abortError(signal: AbortSignal): Error {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return Object.assign(error, { name: "AbortError", code: "ABORT_ERR" });
}

/** The error that `child_process.spawn` gives for a command that cannot be started. */
export function spawnError([path, ...spawnargs]: readonly string[], code: string): Error {
  const [errno] = [...getSystemErrorMap()].find(([, [name]]) => name === code) ?? [];
  const syscall = `spawn ${path}`;
  return Object.assign(new Error(`${syscall} ${code}`), { errno, code, syscall, path, spawnargs });
}
