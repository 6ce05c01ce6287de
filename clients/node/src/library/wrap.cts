// `wrap`, for code that spawns by itself, such as node-pty and the MCP client.

import { containArguments, parseCall } from "./arguments.cjs";
import { findBinary } from "./binary.cjs";
import { Guard } from "./guard.cjs";
import { Listener } from "./listener.cjs";
import type { Tree, TreeOptions } from "./types.cjs";

export interface Wrapped {
  /** The program to spawn, once, in place of the original. */
  command: string;
  args: string[];
  tree: Tree;
}

/** Returns a command line that runs the command under a guard, and the tree that it will start. */
export function wrap(command: string, options?: TreeOptions): Wrapped;
export function wrap(command: string, args?: readonly string[], options?: TreeOptions): Wrapped;
export function wrap(command: string, second?: readonly string[] | TreeOptions, third?: TreeOptions): Wrapped {
  const [argv, options] = parseCall(command, second, third);
  const contain = containArguments(options);
  const binary = findBinary(options.binary);
  const listener = new Listener();
  const tree = new Guard(argv, options);
  tree.listenOn(listener);
  return { command: binary, args: [...contain, `--control=${listener.address}`, "--", ...argv], tree };
}
