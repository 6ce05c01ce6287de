// `spawn`: a tree with the shape and the events of a `ChildProcess`.

import type { ChildProcess, StdioPipe, StdioPipeNamed } from "node:child_process";
import { EventEmitter } from "node:events";
import type { Readable, Writable } from "node:stream";
import { checkedSignal, parseCall } from "./arguments.cjs";
import { abortError } from "./errors.cjs";
import type { Ending, Guard } from "./guard.cjs";
import { launch, type SpawnOptions } from "./launch.cjs";
import type { ExitStatus, Outcome, ProcessInfo, ReadyOptions, Signal, StopOptions, Tree } from "./types.cjs";

/** An `EventEmitter` whose listeners have the types of a `ChildProcess`'s. */
const ChildEvents = EventEmitter as unknown as new () => EventEmitter & Pick<ChildProcess, "on" | "once">;

export class ChildTree extends ChildEvents implements Tree {
  /** The pid of the `nostray` process, which passes signals on to the command. `started` has the command's own. */
  readonly pid: number | undefined;
  readonly stdin: Writable | null;
  readonly stdout: Readable | null;
  readonly stderr: Readable | null;
  readonly stdio: ChildProcess["stdio"];
  readonly spawnfile: string;
  readonly spawnargs: string[];
  /** As in a `ChildProcess`, these two exist only if `stdio` has an `ipc` channel. */
  readonly send: ChildProcess["send"];
  readonly disconnect: ChildProcess["disconnect"];
  exitCode: number | null = null;
  signalCode: NodeJS.Signals | null = null;
  killed = false;

  readonly #child: ChildProcess;
  readonly #guard: Guard;
  /** The kinds of failure that a promise has been asked for. These need no listener for `error`. */
  readonly #awaited = new Set<Ending["kind"]>();
  #hasExited = false;

  /** Use `spawn`. */
  constructor(words: string[], options: SpawnOptions) {
    super();
    const { argv, child, stdio, guard } = launch(words, options);
    this.#child = child;
    this.#guard = guard;
    this.pid = child.pid;
    this.stdio = stdio;
    [this.stdin = null, this.stdout = null, this.stderr = null] = stdio;
    this.spawnfile = argv[0] as string;
    this.spawnargs = argv;
    this.send = child.send?.bind(child);
    this.disconnect = child.disconnect?.bind(child);
    this.#forwardEvents();

    const exited = new Promise<ExitStatus>((resolve) => child.once("exit", (code, signal) => resolve({ code, signal })));
    const closed = new Promise((resolve) => child.once("close", resolve));
    guard.started.then(
      () => this.#emitSoon("spawn"),
      () => {},
    );
    if (options.hold) void guard.exited.then((status) => this.#exit(status));
    void guard.ended.then(async (ending) => {
      // The `nostray` process of a detached tree exits when the command does, and with its status.
      if (ending.kind === "detached") this.#exit(await exited);
      else this.#end(ending, options.signal);
      await closed;
      this.#emitSoon("close", this.exitCode, this.signalCode);
    });
  }

  get connected(): boolean {
    return this.#child.connected;
  }

  get channel(): ChildProcess["channel"] {
    return this.#child.channel;
  }

  get started(): Promise<number> {
    this.#awaited.add("not started");
    return this.#guard.started;
  }

  processes(): Promise<ProcessInfo[]> {
    return this.#guard.processes();
  }

  ready(options: ReadyOptions): Promise<void> {
    this.#awaited.add("not started");
    return this.#guard.ready(options);
  }

  stop(options?: StopOptions): Promise<Outcome> {
    this.#awaited.add("unconfirmed");
    return this.#guard.stop(options);
  }

  wait(): Promise<Outcome> {
    this.#awaited.add("not started").add("unconfirmed").add("gone");
    return this.#guard.wait();
  }

  detach(): Promise<void> {
    this.#awaited.add("not started");
    return this.#guard.detach();
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#awaited.add("unconfirmed");
    return this.#guard[Symbol.asyncDispose]();
  }

  /** Plain `using` begins the stop, but cannot wait for it. */
  [Symbol.dispose](): void {
    this.#guard.stop().catch(() => {});
  }

  /** Signals the command alone, which may ignore the signal. `stop` ends the tree for certain. */
  kill(signal: Signal = "SIGTERM"): boolean {
    const name = signal === 0 ? undefined : checkedSignal(signal);
    if (this.#hasExited || this.#guard.hasEnded || this.pid === undefined) return false;
    // On Windows, `ChildProcess.kill` ends the process outright, whichever signal it is given.
    if (name !== undefined) this.#guard.signal(process.platform === "win32" ? "SIGKILL" : name);
    this.killed = true;
    return true;
  }

  ref(): void {
    this.#guard.setReferenced(true);
  }

  /** Lets this process exit while the tree runs. The tree then ends too, unless it was detached. */
  unref(): void {
    this.#guard.setReferenced(false);
  }

  #forwardEvents(): void {
    const child = this.#child;
    child.on("disconnect", () => this.emit("disconnect"));
    // A failure to spawn comes through the guard. What remains is a message that could not be sent.
    child.on("error", (error) => child.pid === undefined || this.emit("error", error));
    // Node keeps messages until there is a listener, so the child gets one only when this object does.
    this.on("newListener", (event: string) => {
      if (event !== "message" || child.listenerCount("message") > 0) return;
      child.on("message", (...message) => this.emit("message", ...message));
    });
  }

  #end({ kind, outcome, error }: Ending, signal: AbortSignal | undefined): void {
    const failure = error ?? (signal?.aborted && outcome?.endedBy === "stop" ? abortError(signal) : undefined);
    if (failure) {
      process.nextTick(() => {
        if (this.listenerCount("error") > 0 || !this.#awaited.has(kind)) this.emit("error", failure);
      });
    }
    if (kind === "not started") {
      this.exitCode = (error as NodeJS.ErrnoException).errno ?? this.#child.exitCode;
    } else if (outcome !== undefined) {
      // Where the command's status is unknown, that of the `nostray` process says what went wrong.
      const isKnown = outcome.code !== null || outcome.signal !== null;
      this.killed ||= ["stop", "timeout", "idle", "memory", "processes"].includes(outcome.endedBy);
      this.#exit(isKnown ? outcome : { code: this.#child.exitCode, signal: this.#child.signalCode });
    }
    this.#hasExited = true;
  }

  #exit({ code, signal }: ExitStatus): void {
    if (this.#hasExited) return;
    this.#hasExited = true;
    this.exitCode = code;
    this.signalCode = signal;
    this.#emitSoon("exit", code, signal);
  }

  /** Outside a promise's callback, what a listener throws is an uncaught exception, as it is for a `ChildProcess`. */
  #emitSoon(event: string, ...values: unknown[]): void {
    process.nextTick(() => this.emit(event, ...values));
  }
}

/** A tree whose three standard streams are pipes, which is the default. */
export interface PipedChildTree extends ChildTree {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
}

type PipedOptions = SpawnOptions & { stdio?: StdioPipeNamed | StdioPipe[] | undefined };

/** Starts a command as `child_process.spawn` does. None of its processes outlives the command, or this process. */
export function spawn(command: string, options?: PipedOptions): PipedChildTree;
export function spawn(command: string, options: SpawnOptions): ChildTree;
export function spawn(command: string, args?: readonly string[], options?: PipedOptions): PipedChildTree;
export function spawn(command: string, args: readonly string[], options: SpawnOptions): ChildTree;
export function spawn(command: string, second?: readonly string[] | SpawnOptions, third?: SpawnOptions): ChildTree {
  return new ChildTree(...parseCall(command, second, third));
}
