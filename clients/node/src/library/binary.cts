// Finds the `nostray` program.

import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, delimiter, resolve } from "node:path";
import { codedError } from "./errors.cjs";

const EXECUTABLE = process.platform === "win32" ? "nostray.exe" : "nostray";
const PACKAGE = `nostray-${process.platform}-${process.arch}`;

/** Returns an absolute path, since the command may be given another `cwd` and `PATH` than this process has. */
export function findBinary(option: string | undefined): string {
  const named = option ?? (process.env.NOSTRAY_BIN || undefined);
  if (named === undefined) {
    const places = `the npm package ${PACKAGE} is not installed, NOSTRAY_BIN is not set, and PATH has none`;
    return inPackage(__filename) ?? onPath(EXECUTABLE) ?? missing(places);
  }
  const found = basename(named) === named ? onPath(named) : program(named);
  return found ?? missing(`${option === undefined ? "NOSTRAY_BIN" : "the binary option"} is "${named}", which is no program`);
}

function missing(cause: string): never {
  throw codedError("ERR_NOSTRAY_BINARY", `cannot find the nostray program: ${cause}`);
}

function inPackage(dependent: string): string | undefined {
  try {
    return program(createRequire(dependent).resolve(`${PACKAGE}/bin/${EXECUTABLE}`));
  } catch {
    return undefined;
  }
}

function onPath(name: string): string | undefined {
  for (const folder of (process.env.PATH ?? "").split(delimiter).filter(Boolean)) {
    const found = program(resolve(folder, name));
    if (found !== undefined) return found;
  }
  return undefined;
}

function program(path: string): string | undefined {
  try {
    accessSync(path, constants.X_OK);
    if (!statSync(path).isFile()) return undefined;
    // The npm package's `nostray` command is a script, which would not pass the command's descriptors on.
    const target = realpathSync.native(path);
    return basename(target) === "nostray.mjs" ? inPackage(target) : resolve(path);
  } catch {
    return undefined;
  }
}
