// The connection to the keeper: JSON lines, answered in order.

import { connect, type Socket } from "node:net";

import { offerStacks } from "./stacks.js";

const PROTOCOL_VERSION = 1;

export interface Answer {
  scope?: number;
  failed?: boolean;
  report?: string;
  error?: string;
  /** The error is the connection's, and not the keeper's. */
  unreachable?: boolean;
}

/** A request never rejects: a broken connection answers with an `error`, as the keeper would. */
export class Connection {
  readonly #socket: Socket;
  readonly #waiting: ((answer: Answer) => void)[] = [];
  #partialLine = "";
  #failure: string | undefined;

  constructor(address: string) {
    offerStacks();
    const abstract = process.platform === "linux" && address.startsWith("@");
    this.#socket = connect({ path: abstract ? `\0${address.slice(1)}` : address })
      .setEncoding("utf8")
      .on("data", (text: string) => this.#receive(text))
      .on("error", (error: NodeJS.ErrnoException) => {
        this.#fail(`cannot reach the guard (${error.code}): NOSTRAY_SOCKET is left over, or leads out of a sandbox`);
      })
      .on("close", () => this.#fail("the guard closed the connection"));
  }

  request(message: object): Promise<Answer> {
    if (this.#failure !== undefined) return Promise.resolve({ error: this.#failure, unreachable: true });
    return new Promise((resolve) => {
      this.#waiting.push(resolve);
      this.#socket.ref().write(`${JSON.stringify({ v: PROTOCOL_VERSION, ...message })}\n`);
    });
  }

  close(): void {
    this.#socket.destroy();
  }

  #receive(text: string): void {
    const lines = (this.#partialLine + text).split("\n");
    this.#partialLine = lines.pop() ?? "";
    for (const line of lines) {
      const answer = parseAnswer(line);
      if (answer === undefined) return this.#fail("NOSTRAY_SOCKET does not lead to a guard");
      this.#waiting.shift()?.(answer);
    }
    // An idle connection must not keep the worker alive.
    if (this.#waiting.length === 0) this.#socket.unref();
  }

  #fail(reason: string): void {
    this.#failure ??= reason;
    this.#socket.destroy();
    for (const resolve of this.#waiting.splice(0)) resolve({ error: this.#failure, unreachable: true });
  }
}

function parseAnswer(line: string): Answer | undefined {
  try {
    const answer: unknown = JSON.parse(line);
    return typeof answer === "object" && answer !== null ? answer : undefined;
  } catch {
    return undefined;
  }
}
