// The calls of `node:child_process` that one scope has made, in the form of the protocol's `spawned` request.

import { AsyncLocalStorage } from "node:async_hooks";
import type { ChildProcess } from "node:child_process";
import fs from "node:fs";
import type { Origin } from "./origin.js";

export interface Call extends Partial<Origin> {
  pid?: number | undefined;
  before?: number | undefined;
  after?: number | undefined;
  background: boolean;
}

/** The events on which a pool or a supervisor replaces a child. */
const END_EVENTS: unknown[] = ["exit", "close", "disconnect"];

// Taken now, before a test can mock it.
const { readFileSync } = fs;

/** Holds true in the code that reacts to the end of an earlier scope's child. It costs nothing until its first use. */
const background = new AsyncLocalStorage<boolean>();

export class Calls {
  readonly #all: Call[] = [];
  readonly #running = new Map<ChildProcess, Call>();

  get count(): number {
    return this.#all.length;
  }

  /** The children whose exit Node has not yet announced. */
  running(): ChildProcess[] {
    const exited = [...this.#running].filter(([child]) => child.exitCode !== null || child.signalCode !== null);
    const after = exited.length > 0 ? newestPid() : undefined;
    for (const [child, call] of exited) {
      Object.assign(call, { pid: undefined, after });
      this.#running.delete(child);
    }
    return [...this.#running.keys()];
  }

  /** Notes a call that is about to be made. Call the result when it is over, with its child if that still runs. */
  add(origin: Origin | undefined): (child: ChildProcess | undefined) => void {
    const call: Call = { ...origin, before: newestPid(), background: background.getStore() ?? false };
    this.#all.push(call);
    return (child) => {
      if (child) this.#running.set(child, Object.assign(call, { pid: child.pid }));
      else call.after = newestPid();
    };
  }

  /** Hands over the calls so far, and forgets them. */
  take(): Call[] {
    if (this.#all.length === 0) return [];
    for (const child of this.running()) markReactions(child);
    this.#running.clear();
    return this.#all.splice(0);
  }
}

/** Calls `code` as the runner's own, although a handler that an earlier test left behind may have led to it. */
export function inForeground(code: () => void): void {
  if (background.getStore()) background.run(false, code);
  else code();
}

/** Makes `background` true in the handlers of the child's end, and in the timers and promises that they create. */
function markReactions(child: ChildProcess): void {
  const emit = child.emit.bind(child) as (...args: unknown[]) => boolean;
  const value: typeof emit = (...args) => (END_EVENTS.includes(args[0]) ? background.run(true, emit, ...args) : emit(...args));
  Reflect.defineProperty(child, "emit", { value, configurable: true, writable: true });
}

/** Linux hands out pids in order, so two readings bracket all the processes that a call started. */
function newestPid(): number | undefined {
  if (process.platform !== "linux") return undefined;
  try {
    return Number(readFileSync("/proc/loadavg", "latin1").split(" ").at(-1)) || undefined;
  } catch {
    return undefined;
  }
}
