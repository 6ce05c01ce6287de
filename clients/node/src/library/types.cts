// What `spawn`, `run` and `wrap` have in common. Every duration is in milliseconds.

export type Signal = NodeJS.Signals | number;

export interface TreeOptions {
  /** The `nostray` program. The default is `NOSTRAY_BIN`, else the one in this package, else the one on `PATH`. */
  binary?: string | undefined;
  /** Stops the tree when it is aborted. */
  signal?: AbortSignal | undefined;
  /** Stops the tree after this long, even while the event loop is blocked. 0 means never. */
  timeout?: number | undefined;
  /** Stops the tree when none of its processes has used the CPU or done any I/O for this long. 0 means never. */
  idleTimeout?: number | undefined;
  /** Stops the tree when it uses more memory than this: bytes, or a size such as `"512M"`. 0 means no limit. */
  maxMemory?: number | string | undefined;
  /** Stops the tree when it has more processes than this at once. 0 means no limit. */
  maxProcesses?: number | undefined;
  /** The polite signal of every stop. The default is SIGTERM. */
  killSignal?: Signal | undefined;
  /** The longest wait between the polite signal and SIGKILL. The default is 2000. */
  grace?: number | undefined;
  /** How long the other processes may take to exit by themselves once the command has. The default is 500. */
  settle?: number | undefined;
  /** The longest wait for killed processes to disappear. The default is 5000. */
  confirmWithin?: number | undefined;
  /** How long the command may take to exit at the end of its input, before any signal. The default is 0. */
  eofWait?: number | undefined;
  /** `parents-first`, the default, signals a process once its parent has gone, or at half the grace. */
  stopOrder?: "parents-first" | "together" | undefined;
  /** Leaves the other processes running when the command exits, until `stop` or `wait` is called. */
  hold?: boolean | undefined;
  /** Lets the tree run until its last process exits, for a server that forks its successor. */
  untilEmpty?: boolean | undefined;
}

/** Each of these replaces the tree's own setting for one stop. */
export interface StopOptions extends Pick<TreeOptions, "eofWait" | "grace" | "confirmWithin"> {
  /** The polite signal. SIGKILL skips the grace, also that of a stop that has begun. */
  signal?: Signal | undefined;
}

export interface ReadyOptions {
  /** The TCP port that one of the tree's processes must listen on, over IPv4 or IPv6. */
  port: number;
  /** An HTTP request to `localhost` for this path must also get a status from 200 to 399. */
  path?: string | undefined;
  /** The longest wait. The default is 60000. */
  timeout?: number | undefined;
  /** Accepts any listener, for a port that a forwarder such as Docker's holds. A stale server then passes too. */
  forwarded?: boolean | undefined;
  /** Ends the wait when it is aborted. */
  signal?: AbortSignal | undefined;
}

/** `confirmed` is the kernel's proof that nothing is left. `observed` means that nothing could be seen. */
export type Verdict = "confirmed" | "observed" | "unconfirmed";

/** A process, in the form of the JSON report. */
export interface ProcessInfo {
  pid: number;
  ppid: number;
  name: string;
  /** The command line, with what looks like a secret masked. */
  argv: string[];
  cwd: string | null;
  age_ms: number;
  /** The ports that the process listens on. */
  ports: number[];
  /** The command's output pipes that the process keeps open. */
  holds: ("stdout" | "stderr")[];
  fate: "terminated" | "killed" | "running";
  [key: string]: unknown;
}

export interface ExitStatus {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** How a tree ended. `code` and `signal` are the command's own. */
export interface Outcome extends ExitStatus {
  verdict: Verdict;
  /** What began the stop. Later versions may add reasons. */
  endedBy: "exit" | "timeout" | "idle" | "memory" | "processes" | "stop" | "owner" | "keeper_lost" | (string & {});
  /** The processes that the stop found alive, each after its parent. */
  processes: ProcessInfo[];
}

/** A command and all of its descendants. */
export interface Tree extends AsyncDisposable {
  /** The command's own pid. Rejects, with a `code` such as ENOENT, if the command cannot be started. */
  readonly started: Promise<number>;
  /** The running processes, each after its parent. */
  processes(): Promise<ProcessInfo[]>;
  /** Waits for a server. Rejects with EADDRINUSE if a stranger has the port. A failure does not stop the tree. */
  ready(options: ReadyOptions): Promise<void>;
  /** Stops every process, and resolves once they are gone. Rejects with `UnconfirmedError` if some may be left. */
  stop(options?: StopOptions): Promise<Outcome>;
  /** Resolves once the command has exited and the rest of the tree is gone. Rejects as `started` and `stop` do. */
  wait(): Promise<Outcome>;
  /** Gives the tree up. It runs on unguarded, and keeps the event loop alive only after `ref`. */
  detach(): Promise<void>;
}
