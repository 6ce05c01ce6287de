// The trees of clients/cases, and probes that do not rely on the guard.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { isRunning } from "../projects/common/processes.cjs";

export { isRunning };
export const unixOnly = { skip: process.platform === "win32" && "the fixtures need Unix" };
export const linuxOnly = { skip: process.platform !== "linux" && "the probe needs /proc" };

const folder = join(import.meta.dirname, "../../../cases");
const words = { "{python}": process.env.PYTHON ?? "python3", "{fixture}": join(folder, "fixture.py") };

export const cases = JSON.parse(readFileSync(join(folder, "cases.json"), "utf8")).map(({ name, argv }) => {
  const [command, ...args] = argv.map((word) => words[word] ?? word);
  return { name, command, args };
});

export const caseNamed = (name) => cases.find((each) => each.name === name);

export function scratch(t) {
  const path = mkdtempSync(join(tmpdir(), "ns-"));
  t.after(() => rmSync(path, { recursive: true }));
  return path;
}

/** An environment in which a case ends by itself once the test is over. */
export const leased = (t) => ({ ...process.env, CASE_LEASE: scratch(t) });

/** The first line of a stream, as JSON. */
export async function announced(stream) {
  for await (const line of createInterface(stream)) return JSON.parse(line);
  assert.fail("the output ended before its first line");
}

export async function assertGone({ pids, port }) {
  assert.deepEqual(pids.filter(isRunning), []);
  const server = createServer().listen(port, "127.0.0.1");
  await once(server, "listening");
  server.close();
}

/** For what nobody can announce, such as the end of a tree whose host is dead. */
export async function eventually(condition) {
  const deadline = Date.now() + 20_000;
  while (!condition()) {
    assert.ok(Date.now() < deadline, `it never came true: ${condition}`);
    await sleep(20);
  }
}

export async function assertGoneSoon(tree) {
  await eventually(() => !tree.pids.some(isRunning));
  await assertGone(tree);
}

/** Starts a program of the folder `hosts`. It is killed if it outlasts the test. */
export function startHost(t, name, args, env = leased(t)) {
  const path = join(import.meta.dirname, "hosts", name);
  const host = spawn(process.execPath, [path, ...args], { env, stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => host.kill("SIGKILL"));
  return Object.assign(host, { exited: once(host, "exit") });
}
