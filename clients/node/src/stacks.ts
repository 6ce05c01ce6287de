// Lets the guard ask for this process's stack when the run times out. See docs/protocol.md.
//
// A signal handler would not run during a busy loop. So a thread waits for the request, and has the
// inspector interrupt the main thread.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isMainThread, Worker } from "node:worker_threads";

/** Runs on the main thread, on top of whatever that was doing. */
const DESCRIBE = `(() => {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 50;
  const frames = String(new Error().stack).split("\\n").slice(3).map((frame) => frame.trim());
  Error.stackTraceLimit = limit;
  const resources = process.getActiveResourcesInfo().join(", ") || "nothing";
  return frames.join("\\n") || "no JavaScript is running; the event loop is kept alive by " + resources;
})()`;

const THREAD = `
  const { existsSync, watch, writeFileSync } = require("node:fs");
  const { folder, request, file, expression } = require("node:worker_threads").workerData;
  let isAsked = false;
  const answerIfAsked = () => {
    if (isAsked || !existsSync(request)) return;
    isAsked = true;
    const session = new (require("node:inspector").Session)();
    session.connectToMainThread();
    session.post("Runtime.evaluate", { expression }, (_, answer) => {
      session.disconnect();
      writeFileSync(file, answer?.result?.value ?? "");
    });
  };
  watch(folder, answerIfAsked);
  answerIfAsked();
`;

/** A thread reserves nearly a gigabyte of addresses, and V8 aborts the whole process if `ulimit -v` refuses them. */
function isAddressSpaceLimited(): boolean {
  return process.platform === "linux" && /^Max address space +\d/m.test(readFileSync("/proc/self/limits", "latin1"));
}

/** Does nothing unless the guard has a time limit. The inspector can reach only the main thread. */
export function offerStacks(): void {
  const folder = process.env.NOSTRAY_STACKS;
  if (!folder || !isMainThread) return;
  const file = join(folder, `${process.pid}.0`);
  const workerData = { folder, file, request: join(folder, "ask"), expression: DESCRIBE };
  try {
    if (isAddressSpaceLimited()) return;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    // This throws if an earlier test file in this process has started the thread.
    writeFileSync(file, "", { flag: "wx", mode: 0o600 });
    // The thread gets none of the runner's options, loaders or streams.
    new Worker(THREAD, { eval: true, workerData, execArgv: [], env: {}, stdout: true, stderr: true })
      .on("error", () => undefined)
      .unref();
  } catch {
    // A missing stack must not fail a test.
  }
}
