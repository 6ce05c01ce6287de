// The library: start a command, and own every process that it starts.
// It is compiled to CommonJS, which both `import` and `require` can load on every Node 20.

export { ChildTree, spawn } from "./spawn.cjs";
export type { PipedChildTree } from "./spawn.cjs";
export type { SpawnOptions } from "./launch.cjs";
export { run } from "./run.cjs";
export type { RunOptions, RunResult } from "./run.cjs";
export { wrap } from "./wrap.cjs";
export type { Wrapped } from "./wrap.cjs";
export { UnconfirmedError } from "./errors.cjs";
export type { Outcome, ProcessInfo, ReadyOptions, StopOptions, Tree, TreeOptions, Verdict } from "./types.cjs";
