// The client's side of the control protocol: JSON lines, with answers matched to requests by `id`.

import type { Socket } from "node:net";
import type { ProcessInfo, Verdict } from "./types.cjs";

const PROTOCOL_VERSION = 1;

/** Well below the two seconds for which the guard keeps the connection open after its last event. */
const FRESH_MS = 500;

export interface RawStatus {
  code: number | null;
  signal: number | null;
}

export interface Report {
  tree: Verdict;
  ended_by: string;
  status: RawStatus;
  processes: ProcessInfo[];
}

export type ControlEvent =
  | { event: "started"; pid: number }
  | { event: "error"; errno: number | null; code: string | null; message: string }
  | ({ event: "exited" } & RawStatus)
  | { event: "finished"; report: Report };

export interface Readiness {
  state: "ready" | "waiting" | "taken" | "ended";
  message: string;
}

export interface Answer {
  id?: number;
  error?: string;
  processes?: ProcessInfo[];
  readiness?: Readiness;
}

/** Calls back just after the event loop has looked for input, however long other code blocks the loop meanwhile. */
export function afterPendingInput(callback: () => void): void {
  const since = performance.now();
  // One immediate may run before the loop's next poll for input, but the second runs after it.
  setImmediate(() => setImmediate(() => (performance.now() - since < FRESH_MS ? callback() : afterPendingInput(callback))));
}

export class Control {
  readonly #onEvent: (event: ControlEvent) => void;
  readonly #onClose: () => void;
  readonly #waiting = new Map<number, (answer: Answer | undefined) => void>();
  #socket: Socket | undefined;
  #unsent = "";
  #partialLine = "";
  #nextId = 1;
  #isClosed = false;
  #isReferenced = true;

  constructor(onEvent: (event: ControlEvent) => void, onClose: () => void) {
    this.#onEvent = onEvent;
    this.#onClose = onClose;
  }

  get hasConnected(): boolean {
    return this.#socket !== undefined;
  }

  attach(socket: Socket): void {
    this.#socket = socket
      .setEncoding("utf8")
      .on("data", (text: string) => this.#receive(text))
      .on("error", () => this.close())
      .on("close", () => this.close());
    if (this.#isClosed) socket.destroy();
    this.setReferenced(this.#isReferenced);
    if (this.#unsent !== "") this.#flushSoon();
  }

  /** Resolves with nothing if the connection ends before the answer. */
  request(message: object): Promise<Answer | undefined> {
    if (this.#isClosed) return Promise.resolve(undefined);
    const id = this.#nextId++;
    if (this.#unsent === "") this.#flushSoon();
    this.#unsent += `${JSON.stringify({ v: PROTOCOL_VERSION, id, ...message })}\n`;
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  /** Sets whether the connection keeps the event loop alive. */
  setReferenced(isReferenced: boolean): void {
    this.#isReferenced = isReferenced;
    if (!this.#isClosed) this.#socket?.[isReferenced ? "ref" : "unref"]();
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#socket?.destroy();
    this.#onClose();
    for (const resolve of this.#waiting.values()) resolve(undefined);
    this.#waiting.clear();
  }

  /**
   * If the event loop was blocked, the guard may have sent its report and left. A write would then fail, and Node would
   * destroy the socket with the report unread. Reading first finds the report, which closes the connection.
   */
  #flushSoon(): void {
    afterPendingInput(() => {
      if (this.#isClosed || this.#socket === undefined || this.#unsent === "") return;
      this.#socket.write(this.#unsent);
      this.#unsent = "";
    });
  }

  #receive(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? "";
    for (const line of lines) {
      const message = parseMessage(line);
      if (message === undefined || this.#isClosed) return this.close();
      if ("event" in message) {
        this.#onEvent(message);
      } else if (message.id !== undefined) {
        this.#waiting.get(message.id)?.(message);
        this.#waiting.delete(message.id);
      }
    }
  }
}

function parseMessage(line: string): ControlEvent | Answer | undefined {
  try {
    const message: unknown = JSON.parse(line);
    return typeof message === "object" && message !== null ? message : undefined;
  } catch {
    return undefined;
  }
}
