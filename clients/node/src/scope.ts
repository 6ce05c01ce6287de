// A test, suite or fixture as the keeper knows it. The runners' plugins share this.

import { AsyncLocalStorage } from "node:async_hooks";
import { relative, sep } from "node:path";
import { isMainThread } from "node:worker_threads";
import { type Call, Calls } from "./calls.js";
import { type Answer, Connection } from "./connection.js";
import { type Label, labelChildren, ORIGIN_VARIABLE, TEST_VARIABLE } from "./labels.js";
import { callingLine } from "./origin.js";

/** Far below the limits on a request and on an environment variable. */
const LONGEST_NAME = 2000;
/** Ten of the longest paths still fit in a request. */
const CALLS_IN_A_REQUEST = 10;
/** A process that never begins a scope, such as a test's fork, must not collect calls without end. */
const MOST_UNSCOPED_CALLS = 100;

/** The keeper's report says that a process can be marked as shared. Only the plugin knows how. */
const HOW_TO_SHARE = 'nostray:   to mark it, call share(child) from "nostray/test"';

const address = process.env.NOSTRAY_SOCKET?.trim() ?? "";
const inheritedName = process.env[TEST_VARIABLE];

/** Whether this process runs under `nostray run`. */
export const guarded = address !== "";

export interface ScopeOptions {
  name: string;
  kind: "test" | "fixture";
  parent?: Scope | undefined;
  /** Other tests of this thread may run meanwhile. */
  overlapping?: boolean | undefined;
}

const open = new Set<Scope>();
const context = new AsyncLocalStorage<Scope>();
/** The calls made while no scope was open. They are sent when the next one begins. */
const unscoped = new Calls();
const warned = new Set<string>();
/** Exists only while a scope is open, so that reloading this module for each file leaks no connections. */
let connection: Connection | undefined;

export class Scope {
  readonly name: string;
  readonly parent: Scope | undefined;
  readonly overlapping: boolean;
  /** Other code in this process may start children meanwhile: another test, or another thread. */
  readonly concurrent: boolean;
  /** Resolves once the keeper has answered, to nothing if it refused. */
  readonly begun: Promise<number | undefined>;
  readonly #connection: Connection;
  readonly #calls = new Calls();
  readonly #strict = /^(1|true|yes|on)$/i.test(process.env.NOSTRAY_STRICT?.trim() ?? "");
  #refused = false;
  #active = true;
  #ended: Promise<Error | undefined> | undefined;

  /** Begins a scope. Await `begun` before running its code. */
  constructor({ name, kind, parent, overlapping = false }: ScopeOptions) {
    this.#connection = connection ??= new Connection(address);
    this.name = distinct(printable(name));
    this.parent = parent;
    this.overlapping = overlapping || (parent?.overlapping ?? false);
    this.concurrent = this.overlapping || !isMainThread;
    this.begun = this.#begin(kind);
    open.add(this);
    Scope.#exportName();
  }

  /** The scope that the calling code belongs to. */
  static running(this: void): Scope | undefined {
    for (let scope = context.getStore(); scope?.overlapping; scope = scope.parent) {
      if (scope.#active) return scope;
    }
    return Scope.#innermostSerial();
  }

  /** Notes a call that is about to start a process, for the scope that the calling code belongs to. */
  static label(this: void): Label {
    const scope = Scope.running();
    if (scope) return scope.#label();
    const finished = unscoped.count < MOST_UNSCOPED_CALLS ? unscoped.add(callingLine()) : () => undefined;
    return { variables: {}, concurrent: false, finished };
  }

  /** Gives a process to the run. Outside any scope, it is the run's already. */
  static share(this: void, target: number | string): void {
    const scope = Scope.running();
    if (scope) void scope.#request("share", typeof target === "number" ? { pid: target, scope: undefined } : { text: target });
  }

  /** Calls `code` so that it, and whatever it schedules, belongs to this scope. */
  run<Result>(code: () => Result): Result {
    return this.overlapping ? context.run(this, code) : code();
  }

  /** Like `run`, for the rest of the calling function, where a runner offers nothing to wrap. */
  enter(): void {
    if (this.overlapping || context.getStore()) context.enterWith(this);
  }

  /** Claims a child by pid, since a program such as Redis overwrites its environment and so loses the name. */
  started(pid: number): void {
    if (this.concurrent) void this.#request("claim", { pid });
  }

  /** Keeps the scope's processes, but takes no more. */
  async pause(): Promise<void> {
    this.#deactivate();
    await this.#request("pause");
  }

  /** Checks the scope's processes. Resolves to the error that it should fail with, if any. */
  end(hasFailed = false): Promise<Error | undefined> {
    return (this.#ended ??= this.#end(hasFailed));
  }

  #label(): Label {
    const origin = callingLine();
    const variables: Label["variables"] = { [TEST_VARIABLE]: this.name };
    // A test may compare its child's environment with its own, so the line goes there only if the keeper cannot
    // tell it from the order of pids, or would otherwise read a line that this process has inherited.
    const pidsTell = process.platform === "linux" && !this.concurrent && !this.#refused;
    if (this.#calls.running().length > 0 || !pidsTell || ORIGIN_VARIABLE in process.env) {
      if (origin) variables[ORIGIN_VARIABLE] = `${origin.file}:${origin.line}`;
    }
    const noteResult = this.#calls.add(origin);
    const finished: Label["finished"] = (child) => {
      noteResult(child);
      if (child?.pid !== undefined) this.started(child.pid);
    };
    return { variables, concurrent: this.concurrent, finished };
  }

  async #begin(kind: ScopeOptions["kind"]): Promise<number | undefined> {
    const { name, concurrent } = this;
    const parent = await this.#openAncestor()?.begun;
    this.#send(unscoped.take(), undefined);
    const request = { op: "begin", name, kind, parent, concurrent, strict: this.#strict || undefined };
    const { scope } = checked(await this.#connection.request(request));
    this.#refused = scope === undefined;
    return scope;
  }

  /** The answers are not looked at: a keeper that is too old for this request only names no lines. */
  #send(calls: Call[], scope: number | undefined): void {
    for (let start = 0; start < calls.length; start += CALLS_IN_A_REQUEST) {
      void this.#connection.request({ op: "spawned", scope, calls: calls.slice(start, start + CALLS_IN_A_REQUEST) });
    }
  }

  async #end(hasFailed: boolean): Promise<Error | undefined> {
    this.#deactivate();
    const calls = this.#calls.take();
    const unawaited = this.#strict ? calls.flatMap(({ pid, background }) => (pid && !background ? pid : [])) : undefined;
    const scope = calls.length > 0 ? await this.begun : undefined;
    if (scope !== undefined) this.#send(calls, scope);
    const { failed, report = "" } = await this.#request("end", { failed: hasFailed || undefined, unawaited });
    open.delete(this);
    if (open.size === 0) {
      this.#connection.close();
      connection = undefined;
    }
    if (failed) return leakError(report.includes("--shared") ? `${report.trimEnd()}\n${HOW_TO_SHARE}` : report.trimEnd());
    if (report) warn(report);
    return undefined;
  }

  async #request(op: "claim" | "share" | "pause" | "end", keys: object = {}): Promise<Answer> {
    const scope = await this.begun;
    return scope === undefined ? {} : checked(await this.#connection.request({ op, scope, ...keys }));
  }

  #openAncestor(): Scope | undefined {
    const { parent } = this;
    return parent && parent.#ended ? parent.#openAncestor() : parent;
  }

  #deactivate(): void {
    this.#active = false;
    Scope.#exportName();
  }

  static #innermostSerial(): Scope | undefined {
    return [...open].findLast((scope) => scope.#active && !scope.overlapping);
  }

  /** Sets the variable for children that addons and workers start, which bypass this thread's wrappers. */
  static #exportName(): void {
    const name = Scope.#innermostSerial()?.name ?? inheritedName;
    if (name === undefined) delete process.env.NOSTRAY_TEST;
    else process.env.NOSTRAY_TEST = name;
  }
}

if (guarded) labelChildren({ label: Scope.label, share: Scope.share });

/** Wraps `code` to run in the scope that `scope` returns. A proxy keeps the length and kind that runners inspect. */
export function within<Code extends object>(scope: () => Scope, code: Code): Code {
  return new Proxy(code, {
    apply: (target, self, args) => scope().run((): unknown => Reflect.apply(target as () => unknown, self, args)),
  });
}

/** A test file's name in reports: the same on every system and in every checkout. */
export function fileName(root: string, path: string): string {
  return relative(root, path).replaceAll(sep, "/");
}

export function warn(text: string): void {
  process.stderr.write(`${text.trimEnd()}\n`);
}

/** Trouble with the guard fails no test: the check at the end of the run still applies. */
function checked(answer: Answer): Answer {
  if (answer.error !== undefined && !warned.has(answer.error)) {
    warned.add(answer.error);
    const remedy = answer.unreachable ? "; to check each test, put `nostray run --` directly before the runner" : "";
    warn(`nostray: ${answer.error}; leaks may not be traced to tests${remedy}`);
  }
  return answer;
}

function leakError(report: string): Error {
  const error = new Error(report);
  error.name = "ProcessLeak";
  // The frames would be this plugin's, and runners would print its source as the place of the failure.
  error.stack = `${error.name}: ${error.message}`;
  return error;
}

/** An environment variable holds no NUL, and UTF-8 no half of a surrogate pair. */
function printable(name: string): string {
  return Buffer.from(name.slice(0, LONGEST_NAME).replaceAll("\0", "\\0")).toString();
}

/** Makes a name unique. If two overlapping scopes shared one, the first to end would stop the other's processes. */
function distinct(name: string): string {
  const taken = new Set([...open].map((scope) => scope.name));
  let candidate = name;
  for (let count = 2; taken.has(candidate); count++) candidate = `${name} (${count})`;
  return candidate;
}
