// Spawns `nostray contain` with the options of `child_process.spawn`, so that the command inherits what they ask for.

import { type ChildProcess, spawn, type SpawnOptions as NodeOptions } from "node:child_process";
import type { Socket } from "node:net";
import { containArguments } from "./arguments.cjs";
import { findBinary } from "./binary.cjs";
import { invalidArgument } from "./errors.cjs";
import { Guard } from "./guard.cjs";
import { Listener } from "./listener.cjs";
import type { TreeOptions } from "./types.cjs";

const isWindows = process.platform === "win32";

export interface SpawnOptions extends NodeOptions, TreeOptions {}

export interface Launched {
  /** The command line, with the shell if one was asked for. */
  argv: string[];
  /** The `nostray` process. */
  child: ChildProcess;
  /** The child's streams, without the control connection. */
  stdio: ChildProcess["stdio"];
  guard: Guard;
}

export function launch(words: string[], options: SpawnOptions): Launched {
  const argv = options.shell ? throughShell(words.join(" "), options.shell) : words;
  if (options.argv0 !== undefined && options.argv0 !== argv[0]) {
    throw invalidArgument("argv0 is not supported: the guard starts the command under its own name");
  }
  const contain = containArguments(options);
  // The guard would write each quote as \", which cmd.exe does not understand.
  if (isWindows && (options.windowsVerbatimArguments || (options.shell && isCmd(argv[0] ?? "")))) {
    contain.push("--raw-args");
  }
  const binary = findBinary(options.binary);
  const { cwd, env, detached, uid, gid, serialization, windowsHide, stdio = "pipe" } = options;
  const streams = typeof stdio === "string" ? [stdio, stdio, stdio] : [...stdio];
  while (streams.length < 3) streams.push("pipe");

  // An inherited socket needs no file, and the guard sees its end even if this process dies before the guard has begun.
  const listener = isWindows ? new Listener() : undefined;
  const address = listener?.address ?? `fd:${streams.length}`;
  let child;
  try {
    child = spawn(binary, [...contain, `--control=${address}`, "--", ...argv], {
      ...{ cwd, env, detached, uid, gid, serialization, windowsHide },
      stdio: listener ? streams : [...streams, "pipe"],
    });
  } catch (error) {
    listener?.close();
    throw error;
  }
  const guard = new Guard(argv, options, child);
  // Node leaves `stdio` unset when it has run out of descriptors.
  const opened = (child.stdio as unknown[] | undefined) ?? [];
  const socket = opened[streams.length] as Socket | undefined;
  if (listener) guard.listenOn(listener);
  else if (child.pid !== undefined && socket) guard.attach(socket);
  else socket?.destroy();
  return { argv, child, stdio: opened.slice(0, streams.length) as ChildProcess["stdio"], guard };
}

function throughShell(line: string, shell: string | true): string[] {
  const program = shell !== true ? shell : isWindows ? (process.env.ComSpec ?? "cmd.exe") : "/bin/sh";
  return isWindows && isCmd(program) ? [program, "/d", "/s", "/c", `"${line}"`] : [program, "-c", line];
}

function isCmd(program: string): boolean {
  return /(^|[\\/])cmd(\.exe)?$/i.test(program);
}
