// Compiled against the published types, and then run.

import type { ChildProcess } from "node:child_process";
import { run, spawn, wrap, type Outcome } from "nostray";

export async function leaveScope(): Promise<number> {
  await using tree = spawn(process.execPath, ["-e", "setTimeout(() => {}, 60_000)"]);
  tree.stdout.resume();
  tree.on("exit", (code) => code?.toFixed());
  return await tree.started;
}

export async function neverCalled(): Promise<[ChildProcess, string, Buffer, Outcome]> {
  // @ts-expect-error A stream that is inherited is null.
  spawn("true", { stdio: "inherit" }).stdout.resume();
  // @ts-expect-error A duration is a number.
  await run("true", { timeout: "1s" });
  const [text, bytes] = [await run("true"), await run("true", [], { encoding: "buffer" })];
  return [spawn("true"), text.stdout, bytes.stdout, await wrap("true").tree.stop()];
}
