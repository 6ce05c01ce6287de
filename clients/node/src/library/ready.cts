// The wait for a server. The guard says who listens; the waiting and the HTTP are done here.

import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { milliseconds } from "./arguments.cjs";
import type { Readiness } from "./control.cjs";
import { abortError, codedError, invalidArgument } from "./errors.cjs";
import type { ReadyOptions } from "./types.cjs";

const DEFAULT_TIMEOUT_MS = 60_000;
const INTERVAL_MS = 50;
/** The last look and the last health check get this long, however little of the wait is left. */
const SHORTEST_STEP_MS = 5000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** `ask` takes a request to the guard. It resolves with nothing once the tree has ended. */
export async function awaitReady(options: ReadyOptions, ask: (request: object) => Promise<Readiness | undefined>): Promise<void> {
  if (typeof options !== "object") throw invalidArgument(`ready takes options, such as { port: 3000 }, not ${inspect(options)}`);
  const { port, path, forwarded = false, signal } = options;
  if (!Number.isInteger(port) || port < 1 || port > 65535) {
    throw invalidArgument(`port must be a number from 1 to 65535, not ${inspect(port)}`);
  }
  if (path !== undefined && !/^\/[!-~]*$/.test(path)) {
    throw invalidArgument(`path must begin with /, and have only ASCII and no spaces, not ${inspect(path)}`);
  }
  const timeout = milliseconds("timeout", options.timeout) ?? DEFAULT_TIMEOUT_MS;
  const deadline = performance.now() + timeout;

  /** Gives a step up at the deadline or the abort, with `late` as the reason to go on waiting. */
  const bounded = async (late: string, step: (over: AbortSignal) => Promise<Readiness>): Promise<Readiness> => {
    const over = new AbortController();
    const end = (): void => over.abort();
    signal?.addEventListener("abort", end);
    const limit = Math.min(Math.max(deadline - performance.now(), SHORTEST_STEP_MS), LONGEST_TIMER_MS);
    const givenUp = sleep(limit, undefined, { signal: over.signal }).catch(() => {});
    try {
      return await Promise.race([step(over.signal), givenUp.then(() => waiting(late))]);
    } finally {
      signal?.removeEventListener("abort", end);
      end();
    }
  };
  const ended: Readiness = { state: "ended", message: `the command ended before port ${port} was ready` };
  const look = (): Promise<Readiness> =>
    bounded("the guard does not answer", async () => (await ask({ op: "ready", port, forwarded })) ?? ended);

  while (!signal?.aborted) {
    let found = await look();
    if (found.state === "ready" && path !== undefined && !signal?.aborted) {
      found = await bounded(`the health check on port ${port} got no answer`, (over) => checkHealth(port, path, over));
      // A stranger that took the port after the first look may be who has answered.
      if (found.state === "ready") found = await look();
    }
    if (found.state === "ready") return;
    if (found.state === "taken") throw codedError("EADDRINUSE", found.message);
    if (found.state === "ended") throw codedError("ERR_NOSTRAY_ENDED", found.message);
    if (performance.now() >= deadline) throw codedError("ETIMEDOUT", `after ${timeout}ms, ${found.message}`);
    await sleep(INTERVAL_MS);
  }
  throw abortError(signal);
}

function waiting(message: string): Readiness {
  return { state: "waiting", message };
}

/** A redirect passes and is not followed, since it could lead to another server. */
async function checkHealth(port: number, path: string, over: AbortSignal): Promise<Readiness> {
  const status = (await statusOf("127.0.0.1", port, path, over)) ?? (await statusOf("::1", port, path, over));
  const message = `the health check on port ${port} got ${status ? `the status ${status}` : "no HTTP answer"}`;
  return status !== undefined && status >= 200 && status < 400 ? { state: "ready", message } : waiting(message);
}

/** This is a plain socket because tests often intercept `node:http`, or send it through a proxy. */
async function statusOf(host: string, port: number, path: string, signal: AbortSignal): Promise<number | undefined> {
  if (signal.aborted) return undefined;
  const socket = connect({ host, port, signal }).setEncoding("latin1");
  socket.write(`GET ${path} HTTP/1.1\r\nHost: localhost:${port}\r\nAccept: */*\r\nConnection: close\r\n\r\n`);
  let response = "";
  try {
    for await (const text of socket as AsyncIterable<string>) {
      response += text;
      if (response.length >= "HTTP/1.1 200".length) break;
    }
  } catch {
    return undefined;
  }
  const code = /^HTTP\/1\.\d (\d{3})/.exec(response)?.[1];
  return code === undefined ? undefined : Number(code);
}
