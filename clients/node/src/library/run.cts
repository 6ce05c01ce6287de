// `run`: a command from its start to its end, with its output.

import type { Readable } from "node:stream";
import { parseCall } from "./arguments.cjs";
import { afterPendingInput } from "./control.cjs";
import { abortError, codedError, invalidArgument } from "./errors.cjs";
import { launch, type SpawnOptions } from "./launch.cjs";
import type { ExitStatus, Outcome } from "./types.cjs";

const DEFAULT_MAX_BUFFER = 100 * 1024 * 1024;

/** How long to wait for the end of the output once the tree is gone. Only a process outside it can delay that. */
const DRAIN_MS = 500;

export interface RunOptions extends Omit<SpawnOptions, "hold"> {
  /** Written to the command's standard input, which is closed in any case. */
  input?: string | Uint8Array | undefined;
  /** How to decode the output. The default is `utf8`. */
  encoding?: BufferEncoding | "buffer" | undefined;
  /** The most bytes to take from each output, beyond which the tree is stopped. The default is 100 MiB. */
  maxBuffer?: number | undefined;
}

export interface RunResult<Output = string> extends ExitStatus {
  /** Empty unless the stream is a pipe. */
  stdout: Output;
  stderr: Output;
  timedOut: boolean;
  outcome: Outcome;
}

type BufferOptions = RunOptions & { encoding: "buffer" };

/**
 * Runs a command, and resolves once all of its processes are gone, whatever its status, and after a timeout too.
 * It rejects if the command cannot be started, on an abort, beyond `maxBuffer`, and if the end is unconfirmed.
 */
export function run(command: string, options: BufferOptions): Promise<RunResult<Buffer>>;
export function run(command: string, args: readonly string[], options: BufferOptions): Promise<RunResult<Buffer>>;
export function run(command: string, options?: RunOptions): Promise<RunResult>;
export function run(command: string, args?: readonly string[], options?: RunOptions): Promise<RunResult>;
export async function run(
  command: string,
  second?: readonly string[] | RunOptions,
  third?: RunOptions,
): Promise<RunResult<string | Buffer>> {
  const [argv, options] = parseCall(command, second, third);
  checkOptions(options);
  const { input, encoding = "utf8", maxBuffer = DEFAULT_MAX_BUFFER, signal } = options;
  if (signal?.aborted) throw abortError(signal);

  const { stdio, guard } = launch(argv, options);
  // A command need not read its input, so a broken pipe is no failure.
  stdio[0]?.on("error", () => {}).end(input);
  let overflow: Error | undefined;
  const collect = (name: string, stream: Readable | null): Output =>
    new Output(stream, maxBuffer, () => {
      overflow ??= codedError("ERR_CHILD_PROCESS_STDIO_MAXBUFFER", `${name} maxBuffer length exceeded`, RangeError);
      guard.stop().catch(() => {});
    });
  const outputs = [collect("stdout", stdio[1]), collect("stderr", stdio[2])] as const;

  const ending = await guard.ended;
  await Promise.all(outputs.map((output) => output.drain()));
  for (const stream of stdio) stream?.destroy();
  const [stdout, stderr] = [outputs[0].decode(encoding), outputs[1].decode(encoding)];
  const withOutput = (error: Error): Error => Object.assign(error, { stdout, stderr, outcome: ending.outcome });
  if (ending.kind !== "gone") throw withOutput(ending.error);
  const { outcome } = ending;
  if (overflow) throw withOutput(overflow);
  if (signal?.aborted && outcome.endedBy === "stop") throw withOutput(abortError(signal));
  const timedOut = ["timeout", "idle"].includes(outcome.endedBy);
  return { code: outcome.code, signal: outcome.signal, stdout, stderr, timedOut, outcome };
}

function checkOptions({ input, encoding, maxBuffer, stdio, hold }: RunOptions & SpawnOptions): void {
  if (hold) throw invalidArgument("run cannot hold a tree, since it returns none to stop; use spawn");
  if (encoding !== undefined && encoding !== "buffer" && !Buffer.isEncoding(encoding)) {
    throw invalidArgument(`there is no encoding ${String(encoding)}`);
  }
  if (maxBuffer !== undefined && !(maxBuffer >= 0)) throw invalidArgument("maxBuffer must be a number of bytes");
  if (input === undefined) return;
  if (typeof input !== "string" && !ArrayBuffer.isView(input)) throw invalidArgument("input must be a string or bytes");
  const stdin = (Array.isArray(stdio) ? stdio[0] : stdio) ?? "pipe";
  if (stdin !== "pipe" && stdin !== "overlapped") throw invalidArgument("input needs standard input to be a pipe");
}

/** What the command writes to one pipe. */
class Output {
  readonly #stream: Readable | null;
  readonly #chunks: Buffer[] = [];

  constructor(stream: Readable | null, limit: number, onOverflow: () => void) {
    this.#stream = stream;
    let room = limit;
    stream?.on("data", (chunk: Buffer) => {
      if (room < 0) return;
      this.#chunks.push(chunk.subarray(0, room));
      room -= chunk.length;
      if (room < 0) onOverflow();
    });
  }

  /** Reads what is left in the pipe. A server that was handed the pipe, as ssh's is, may never close it. */
  async drain(): Promise<void> {
    const stream = this.#stream;
    if (!stream?.readable) return;
    let timer;
    await new Promise<void>((resolve) => {
      stream.once("end", resolve).once("close", resolve);
      timer = setTimeout(afterPendingInput, DRAIN_MS, resolve);
    });
    clearTimeout(timer);
  }

  decode(encoding: BufferEncoding | "buffer"): string | Buffer {
    const bytes = Buffer.concat(this.#chunks);
    return encoding === "buffer" ? bytes : bytes.toString(encoding);
  }
}
