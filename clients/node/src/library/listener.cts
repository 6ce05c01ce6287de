// An address for one guard to connect to, where it cannot inherit a socket: under `wrap`, and on Windows.

import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

/** A socket's path may have 103 bytes on macOS, and this module adds 23 to the temporary folder's. */
const LONGEST_TMPDIR = 80;

/** The folders of the listeners that still wait, to be removed if the host exits first. */
const folders = new Set<string>();

export class Listener {
  readonly #folder = process.platform === "win32" ? undefined : makeFolder();
  readonly #server = createServer().unref();
  readonly address = this.#folder ? join(this.#folder, "control") : `\\\\.\\pipe\\nostray-${randomUUID()}`;

  constructor() {
    // Without `exclusive`, a cluster's worker would ask its primary to listen, and the guard could connect too early.
    this.#server.listen({ path: this.address, exclusive: true });
  }

  /** Hands over the first connection. The address then ceases to exist. */
  accept(onConnection: (socket: Socket) => void, onError: (error: Error) => void): void {
    this.#server.on("error", onError).once("connection", (socket) => {
      this.#server.on("connection", (other) => other.destroy());
      this.close();
      onConnection(socket);
    });
  }

  close(): void {
    if (this.#server.listening) this.#server.close();
    if (this.#folder !== undefined) removeFolder(this.#folder);
  }
}

/** Only this user can enter the folder. That is the access check, since Node cannot ask who a peer is. */
function makeFolder(): string {
  const usual = resolve(tmpdir());
  const folder = mkdtempSync(join(Buffer.byteLength(usual) <= LONGEST_TMPDIR ? usual : "/tmp", "nostray-"));
  if (folders.size === 0) process.on("exit", removeAllFolders);
  folders.add(folder);
  return folder;
}

function removeFolder(folder: string): void {
  if (folders.delete(folder)) rmSync(folder, { recursive: true, force: true });
  if (folders.size === 0) process.off("exit", removeAllFolders);
}

function removeAllFolders(): void {
  folders.forEach(removeFolder);
}
