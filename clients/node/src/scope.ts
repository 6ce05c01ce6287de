// A test, suite or fixture as the keeper knows it. The three runners' plugins share this.

import { AsyncLocalStorage } from "node:async_hooks";
import { relative, sep } from "node:path";
import { isMainThread } from "node:worker_threads";
import { type Answer, Connection } from "./connection.js";
import { labelChildren, TEST_VARIABLE } from "./labels.js";

/** Far below the limits on a request and on an environment variable. */
const LONGEST_NAME = 2000;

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

  /** Stops the scope's processes. Resolves to the error that it should fail with, if any. */
  end(): Promise<Error | undefined> {
    return (this.#ended ??= this.#end());
  }

  async #begin(kind: ScopeOptions["kind"]): Promise<number | undefined> {
    const { name, concurrent } = this;
    const parent = await this.#openAncestor()?.begun;
    return checked(await this.#connection.request({ op: "begin", name, kind, parent, concurrent })).scope;
  }

  async #end(): Promise<Error | undefined> {
    this.#deactivate();
    const { failed, report } = await this.#request("end");
    open.delete(this);
    if (open.size === 0) {
      this.#connection.close();
      connection = undefined;
    }
    if (failed) return leakError(report ?? "");
    if (report) warn(report);
    return undefined;
  }

  async #request(op: "claim" | "pause" | "end", keys: object = {}): Promise<Answer> {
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

if (guarded) labelChildren(Scope.running);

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
    warn(`nostray: ${answer.error}; leaks may not be traced to tests`);
  }
  return answer;
}

function leakError(report: string): Error {
  const error = new Error(report.trimEnd());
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
