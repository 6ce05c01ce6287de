// `mocha --require nostray/mocha`
//
// Mocha's root hooks say nothing about suites, and an error in one ends the run. So this wraps the methods of its
// `Runner` that call the hooks.

import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { inForeground } from "./calls.js";
import { fileName, guarded, Scope, warn } from "./scope.js";

/** What is used here of mocha's `Suite` and `Test`. */
interface Task {
  parent?: Task;
  file?: string;
  state?: string;
  titlePath(): string[];
}

type Done = (error?: unknown, failedSuite?: Task) => void;

interface Runner {
  suite: Task;
  test?: Task;
  hook: (this: Runner, name: string, done: Done) => void;
  hookDown: (this: Runner, name: string, done: Done) => void;
  hookUp: (this: Runner, name: string, done: Done) => void;
  emit: (this: Runner, event: string, ...args: unknown[]) => boolean;
  fail(task: object, error: Error, evenIfSkipped?: boolean): void;
}

interface Mocha {
  Runner: { prototype: Runner };
  Hook: new (title: string) => object;
}

/** The test that a runner is at, and the events about it that reporters have not been given yet. */
interface Current {
  test: Task;
  scope: Scope;
  held: string[];
}

// Taken now, before a test can mock the timers.
const nextTick = process.nextTick.bind(process);

const suites = new WeakMap<Task, Scope>();
const currents = new WeakMap<Runner, Current>();

function begin(task: Task, kind: "test" | "fixture"): Scope {
  const names = task.parent ? [fileName(process.cwd(), task.file ?? ""), ...task.titlePath()] : ["root hooks"];
  return new Scope({ name: names.filter(Boolean).join(" > "), kind, parent: task.parent && suites.get(task.parent) });
}

/** Goes on outside the promise, so that what mocha throws is an exception as usual, and not a rejection. */
function after<Value>(answer: Promise<Value>, next: (value: Value) => void): void {
  void answer.then((value) => nextTick(inForeground, () => next(value)));
}

function guardSuites({ Runner: { prototype }, Hook }: Mocha): void {
  const { hook } = prototype;
  prototype.hook = function (name, done) {
    const { suite } = this;
    if (name === "beforeAll") {
      const scope = begin(suite, "fixture");
      suites.set(suite, scope);
      return after(scope.begun, () => hook.call(this, name, done));
    }
    const scope = suites.get(suite);
    if (name !== "afterAll" || !scope) return hook.call(this, name, done);
    hook.call(this, name, (...result) => {
      after(scope.end(), (leak) => {
        // Mocha has no failed suites, only failed hooks.
        if (leak) this.fail(Object.assign(new Hook('"after all" hook'), { parent: suite, file: suite.file }), leak, true);
        done(...result);
      });
    });
  };
}

function guardTests({ Runner: { prototype } }: Mocha): void {
  const { hookDown, hookUp, emit } = prototype;
  const release = (runner: Runner, { test, held }: Current): void => {
    for (const event of held.splice(0)) emit.call(runner, event, test);
  };

  prototype.hookDown = function (name, done) {
    if (!this.test) return hookDown.call(this, name, done);
    const scope = begin(this.test, "test");
    currents.set(this, { test: this.test, scope, held: [] });
    after(scope.begun, () => hookDown.call(this, name, done));
  };

  // Mocha announces a pass before the `afterEach` hooks. It is held back, or a leaking test would both pass and fail.
  prototype.emit = function (event, ...args) {
    const current = currents.get(this);
    if (current && args[0] === current.test && (event === "pass" || event === "test end")) {
      current.held.push(event);
      return true;
    }
    if (current && event === "fail") release(this, current);
    return emit.call(this, event, ...args);
  };

  prototype.hookUp = function (name, done) {
    hookUp.call(this, name, (error, failedSuite) => {
      const current = currents.get(this);
      // After a hook has failed, mocha comes here again for the hooks of the outer suites.
      if (!current || (error && failedSuite?.parent)) return done(error, failedSuite);
      after(current.scope.end(current.test.state === "failed"), (leak) => {
        currents.delete(this);
        if (leak) {
          current.held = current.held.filter((event) => event !== "pass");
          this.fail(current.test, leak, true);
        }
        release(this, current);
        done(error, failedSuite);
      });
    });
  };
}

/** Loads the mocha that is running, which need not be the one that this package would find. */
async function loadMocha(): Promise<Mocha> {
  const paths = [...(process.argv[1] ? [dirname(realpathSync(process.argv[1]))] : []), process.cwd()];
  const path = createRequire(import.meta.url).resolve("mocha", { paths });
  const loaded = (await import(pathToFileURL(path).href)) as Partial<Mocha> & { default: Mocha };
  return loaded.Runner && loaded.Hook ? (loaded as Mocha) : loaded.default;
}

if (guarded) {
  const mocha = await loadMocha();
  if ((["hook", "hookDown", "hookUp"] as const).every((method) => typeof mocha.Runner.prototype[method] === "function")) {
    guardSuites(mocha);
    guardTests(mocha);
  } else {
    warn("nostray: this version of mocha is not supported; leaks will not be traced to tests");
  }
}
