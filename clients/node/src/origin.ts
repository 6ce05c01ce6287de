// Finds the line of the user's own code that led to the current call.

import { dirname, isAbsolute, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

export interface Origin {
  file: string;
  line: number;
}

/** Enough to get through a library such as execa and the wrappers around it. */
const FRAMES = 50;
/** Matches `at name (PLACE:LINE:COLUMN)` and `at PLACE:LINE:COLUMN`. A path may hold spaces and brackets. */
const FRAME = /^\s+at (?:async )?(?:.*? \((.+):(\d+):\d+\)|(.+):(\d+):\d+)$/;
/** A linked copy of this package is outside node_modules. */
const OWN_FOLDER = dirname(fileURLToPath(import.meta.url)) + sep;

/** Reads the stack as text, because that is where each runner applies its source maps. */
export function callingLine(): Origin | undefined {
  const limit = Error.stackTraceLimit;
  try {
    Error.stackTraceLimit = FRAMES;
    return (new Error().stack ?? "").split("\n").map(parseFrame).find(isUsersOwn);
  } catch {
    // The test has frozen `Error`, or has made stacks something other than text.
    return undefined;
  } finally {
    Reflect.set(Error, "stackTraceLimit", limit);
  }
}

function parseFrame(text: string): Origin | undefined {
  const [, named, namedLine, bare, bareLine] = FRAME.exec(text) ?? [];
  const place = named ?? bare ?? "";
  const file = place.startsWith("file://") ? fileURLToPath(place) : place;
  return isAbsolute(file) ? { file: resolve(file), line: Number(namedLine ?? bareLine) } : undefined;
}

function isUsersOwn(frame: Origin | undefined): boolean {
  return frame !== undefined && !frame.file.startsWith(OWN_FOLDER) && !frame.file.split(sep).includes("node_modules");
}
