// Follows one `nostray contain` from its start to its report. The guard makes every decision about processes.

import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { getSystemErrorName } from "node:util";
import { checkedSignal, milliseconds, nameOfSignal } from "./arguments.cjs";
import { afterPendingInput, type Answer, Control, type ControlEvent, type RawStatus, type Report } from "./control.cjs";
import { codedError, spawnError, UnconfirmedError } from "./errors.cjs";
import type { Listener } from "./listener.cjs";
import { awaitReady } from "./ready.cjs";
import type { ExitStatus, Outcome, ProcessInfo, ReadyOptions, StopOptions, Tree, TreeOptions } from "./types.cjs";

const DEFAULT_GRACE_MS = 2000;
const DEFAULT_CONFIRM_WITHIN_MS = 5000;
/** What a stop may take beyond its own waits, on a busy machine, before the guard counts as stuck. */
const SLACK_MS = 5000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export type Ending =
  | { kind: "gone"; outcome: Outcome; error?: undefined }
  | { kind: "unconfirmed" | "not started"; outcome: Outcome; error: Error }
  | { kind: "detached"; outcome?: undefined; error: Error };

export class Guard implements Tree {
  readonly started: Promise<number>;
  /** Resolves when the command exits, which may be before the rest of the tree has gone. */
  readonly exited: Promise<ExitStatus>;
  /** Resolves at a detach, or once the guard has reported and, if it is this process's child, has been reaped. */
  readonly ended: Promise<Ending>;

  readonly #argv: readonly string[];
  readonly #options: TreeOptions;
  readonly #child: ChildProcess | undefined;
  readonly #started = deferred<number>();
  readonly #exited = deferred<ExitStatus>();
  readonly #ended = deferred<Ending>();
  readonly #control = new Control(
    (event) => this.#handle(event),
    () => this.#endIfDone(),
  );
  readonly #onAbort = (): void => void this.stop().catch(() => {});
  #listener: Listener | undefined;
  #ending: Ending | undefined;
  #status: ExitStatus = { code: null, signal: null };
  #deadline: NodeJS.Timeout | undefined;
  #hasStarted = false;
  #hasEnded = false;
  #isDisconnected = false;
  #isReferenced: boolean;
  #callsInProgress = 0;

  /** `child` is the `nostray` process, unless other code spawns it. That code then decides what keeps the loop alive. */
  constructor(argv: readonly string[], options: TreeOptions, child?: ChildProcess) {
    this.#argv = argv;
    this.#options = { ...options };
    this.#child = child;
    this.#isReferenced = child !== undefined;
    this.started = this.#started.promise;
    this.exited = this.#exited.promise;
    this.ended = this.#ended.promise;
    // A caller need not look at `started`, so its rejection must not count as unhandled.
    this.started.catch(() => {});
    this.#updateReferences();

    child?.on("exit", () => {
      if (this.#isDisconnected) this.#end();
      else afterPendingInput(() => this.#control.hasConnected || this.#control.close());
    });
    child?.on("error", (error: NodeJS.ErrnoException) => {
      if (child.pid === undefined) this.#failToStart(spawnError(argv, error.code ?? "UNKNOWN"));
    });
    if (options.signal?.aborted) this.#onAbort();
    else options.signal?.addEventListener("abort", this.#onAbort);
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  attach(socket: Socket): void {
    this.#control.attach(socket);
  }

  listenOn(listener: Listener): void {
    this.#listener = listener;
    listener.accept(
      (socket) => this.attach(socket),
      (error) => this.#failToStart(error),
    );
  }

  setReferenced(isReferenced: boolean): void {
    this.#isReferenced = isReferenced;
    this.#updateReferences();
  }

  /** Signals the command alone. As with `kill(2)`, nothing says what became of the signal. */
  signal(signal: NodeJS.Signals): void {
    void this.#control.request({ op: "signal", signal });
  }

  processes(): Promise<ProcessInfo[]> {
    return this.#keepingAlive(async () => {
      const answer = await this.#request({ op: "processes" });
      if (answer?.processes) return answer.processes;
      const ending = await this.ended;
      // Without a report, an empty list would claim that nothing is left.
      if (ending.kind === "detached" || ending.outcome.endedBy === "keeper_lost") throw ending.error as Error;
      return survivors(ending.outcome);
    });
  }

  ready(options: ReadyOptions): Promise<void> {
    return this.#keepingAlive(() =>
      awaitReady(options, async (request) => {
        await this.started;
        const answer = await this.#request(request);
        if (this.#ending?.kind === "detached") throw this.#ending.error;
        return answer?.readiness;
      }),
    );
  }

  stop(options: StopOptions = {}): Promise<Outcome> {
    return this.#keepingAlive(async () => {
      const request = {
        op: "stop",
        signal: options.signal === undefined ? undefined : checkedSignal(options.signal),
        eof_wait_ms: milliseconds("eofWait", options.eofWait ?? this.#options.eofWait),
        grace_ms: milliseconds("grace", options.grace),
        confirm_within_ms: milliseconds("confirmWithin", options.confirmWithin),
      };
      if (request.eof_wait_ms) this.#child?.stdin?.end();
      const hasSetDeadline = this.#setDeadline(options);
      try {
        await this.#request(request);
      } catch (refusal) {
        if (hasSetDeadline) this.#clearDeadline();
        throw refusal;
      }
      const { kind, outcome, error } = await this.ended;
      if (kind === "gone" || kind === "not started") return outcome;
      throw error;
    });
  }

  wait(): Promise<Outcome> {
    return this.#keepingAlive(async () => {
      if (this.#options.hold) void this.#control.request({ op: "wait" });
      const { kind, outcome, error } = await this.ended;
      if (kind === "gone") return outcome;
      throw error;
    });
  }

  detach(): Promise<void> {
    return this.#keepingAlive(async () => {
      if (await this.#request({ op: "detach" })) {
        // The `nostray` process stays until the command exits, so its exit is not awaited.
        this.#ending ??= { kind: "detached", error: codedError("ERR_NOSTRAY_DETACHED", "the tree was detached") };
        this.#end();
      }
      const { kind, error } = await this.ended;
      if (kind !== "detached") throw error ?? refusedError("the tree ended before it could be detached");
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    try {
      await this.stop();
    } catch (error) {
      if (this.#ending?.kind !== "detached") throw error;
    }
  }

  async #request(message: object): Promise<Answer | undefined> {
    const answer = await this.#control.request(message);
    if (answer?.error === undefined) return answer;
    if (this.#ending !== undefined) return undefined;
    throw refusedError(answer.error);
  }

  /** A call that has not settled keeps the event loop alive, also after `unref`. */
  async #keepingAlive<Result>(call: () => Promise<Result>): Promise<Result> {
    this.#callsInProgress++;
    this.#updateReferences();
    try {
      return await call();
    } finally {
      this.#callsInProgress--;
      this.#updateReferences();
    }
  }

  /** The start keeps the event loop alive in any case, so that `started` settles. */
  #updateReferences(): void {
    const isAwaited = !this.#hasEnded && (!this.#hasStarted || this.#callsInProgress > 0);
    const isReferenced = this.#isReferenced || isAwaited;
    this.#control.setReferenced(isReferenced);
    this.#child?.[isReferenced ? "ref" : "unref"]();
  }

  /** The guard bounds a stop. This deadline is for a guard that is suspended, or that nobody has spawned. */
  #setDeadline(options: StopOptions): boolean {
    if (this.#deadline !== undefined || this.#hasEnded) return false;
    const longest = (name: "eofWait" | "grace" | "confirmWithin", usual: number): number =>
      Math.max(options[name] ?? 0, this.#options[name] ?? usual);
    // A process that filters the command's output gets two more graces: to deliver the output, and to exit.
    const waits = longest("eofWait", 0) + 3 * longest("grace", DEFAULT_GRACE_MS);
    const giveUpAfter = (delay: number, otherwise?: () => void): void => {
      const giveUp = (): void => {
        if (this.#hasEnded || this.#deadline === undefined) return;
        if (otherwise && this.#control.hasConnected) return otherwise();
        this.#ending ??= this.#lost(this.#control.hasConnected ? "the guard does not answer" : "the guard never connected");
        this.#end();
      };
      this.#deadline = setTimeout(afterPendingInput, Math.min(delay, LONGEST_TIMER_MS), giveUp);
    };
    giveUpAfter(SLACK_MS, () => giveUpAfter(waits + longest("confirmWithin", DEFAULT_CONFIRM_WITHIN_MS)));
    return true;
  }

  #clearDeadline(): void {
    clearTimeout(this.#deadline);
    this.#deadline = undefined;
  }

  #handle(event: ControlEvent): void {
    switch (event.event) {
      case "started":
        this.#hasStarted = true;
        this.#updateReferences();
        return this.#started.resolve(event.pid);
      case "exited":
        this.#status = exitStatus(event);
        return this.#exited.resolve(this.#status);
      case "finished":
        return this.#conclude(endingOf(event.report));
      case "error": {
        const isUnixErrno = event.errno !== null && process.platform !== "win32";
        const code = event.code ?? (isUnixErrno ? getSystemErrorName(-Number(event.errno)) : undefined);
        const message = `cannot start ${this.#argv[0]}: ${event.message}`;
        return this.#failToStart(code ? spawnError(this.#argv, code) : codedError("ERR_NOSTRAY_START", message));
      }
    }
  }

  #failToStart(error: Error): void {
    const outcome: Outcome = { ...this.#status, verdict: "confirmed", endedBy: "exit", processes: [] };
    this.#conclude({ kind: "not started", outcome, error });
  }

  /** The guard waits for the connection to close before it exits. */
  #conclude(ending: Ending): void {
    this.#ending ??= ending;
    this.#control.close();
  }

  #endIfDone(): void {
    this.#isDisconnected = true;
    const child = this.#child;
    if (child?.pid === undefined || child.exitCode !== null || child.signalCode !== null) this.#end();
  }

  #end(): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#isReferenced = false;
    const status = this.#child?.signalCode ?? this.#child?.exitCode;
    const how = status === undefined ? "" : ` (${this.#child?.spawnfile} ended with ${status})`;
    const ending = (this.#ending ??= this.#lost(`the guard left without a report${how}`));
    this.#clearDeadline();
    this.#control.close();
    this.#listener?.close();
    this.#options.signal?.removeEventListener("abort", this.#onAbort);
    this.#updateReferences();
    if (ending.error) this.#started.reject(ending.error);
    this.#ended.resolve(ending);
  }

  #lost(cause: string): Ending {
    const outcome: Outcome = { ...this.#status, verdict: "unconfirmed", endedBy: "keeper_lost", processes: [] };
    return { kind: "unconfirmed", outcome, error: new UnconfirmedError(cause, outcome) };
  }
}

function endingOf(report: Report): Ending {
  const { tree: verdict, ended_by: endedBy, processes } = report;
  const outcome = { verdict, endedBy, ...exitStatus(report.status), processes };
  if (verdict === "confirmed" || verdict === "observed") return { kind: "gone", outcome };
  const left = survivors(outcome).map(({ pid, name }) => `${name} (pid ${pid})`);
  const cause = left.length > 0 ? `still running: ${left.join(", ")}` : "the guard could not list them";
  return { kind: "unconfirmed", outcome, error: new UnconfirmedError(cause, outcome) };
}

function exitStatus({ code, signal }: RawStatus): ExitStatus {
  const name = nameOfSignal(signal);
  // Node has no names for real-time signals, so such a death is given as a shell gives it.
  return { code: signal !== null && name === null ? 128 + signal : code, signal: name };
}

function survivors(outcome: Outcome): ProcessInfo[] {
  return outcome.processes.filter(({ fate }) => fate === "running");
}

function refusedError(cause: string): Error {
  return codedError("ERR_NOSTRAY_REFUSED", cause);
}

interface Deferred<Value> {
  promise: Promise<Value>;
  resolve: (value: Value) => void;
  reject: (error: Error) => void;
}

/** `Promise.withResolvers`, which Node 20 lacks. */
function deferred<Value>(): Deferred<Value> {
  let settlers!: Omit<Deferred<Value>, "promise">;
  const promise = new Promise<Value>((resolve, reject) => (settlers = { resolve, reject }));
  return { promise, ...settlers };
}
