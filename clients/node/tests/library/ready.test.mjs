import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { describe, it } from "node:test";
import { spawn } from "nostray";

/** It listens after its first line of input, and its health check fails once. */
const SERVER = `
  let asked = 0;
  const answer = ({ url }, response) => response.writeHead(url !== "/health" ? 404 : asked++ ? 200 : 503).end();
  process.stdin.once("data", (port) => require("http").createServer(answer).listen(Number(port), "127.0.0.1"));
  setTimeout(process.exit, 60_000);`;

function start(t, source = SERVER) {
  const tree = spawn(process.execPath, ["-e", source]);
  t.after(() => tree.stop());
  return tree;
}

async function listening(t) {
  const server = createServer().listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  return { server, port: server.address().port };
}

async function freePort(t) {
  const { server, port } = await listening(t);
  await once(server.close(), "close");
  return port;
}

describe("ready", () => {
  it("waits for the listener, and then for its health", async (t) => {
    const [tree, port] = [start(t), await freePort(t)];
    await assert.rejects(tree.ready({ port, timeout: 0 }), { code: "ETIMEDOUT", message: /nothing listens/ });
    tree.stdin.write(`${port}\n`);
    await tree.ready({ port, path: "/health" });
    assert.equal((await fetch(`http://127.0.0.1:${port}/health`)).status, 200);
    await assert.rejects(tree.ready({ port, path: "/other", timeout: 0 }), { message: /status 404/ });
  });

  it("names a stranger and asks it nothing, unless it is a forwarder", async (t) => {
    const [tree, { server, port }] = [start(t), await listening(t)];
    server.on("connection", () => assert.fail("the stranger was asked"));
    await assert.rejects(tree.ready({ port, path: "/" }), { code: "EADDRINUSE", message: new RegExp(`pid ${process.pid} `) });
    await tree.ready({ port, forwarded: true });
  });

  it("ends with the command, or with its signal", async (t) => {
    const port = await freePort(t);
    await assert.rejects(start(t, "process.exit(3)").ready({ port }), { code: "ERR_NOSTRAY_ENDED" });
    await assert.rejects(spawn("no-such-program").ready({ port }), { code: "ENOENT" });
    await assert.rejects(start(t).ready({ port, signal: AbortSignal.timeout(10) }), { code: "ABORT_ERR" });
  });

  it("refuses a bad port or path", async (t) => {
    const tree = start(t);
    for (const options of [{}, { port: 0 }, { port: 80, path: "/a\r\nb" }]) await assert.rejects(tree.ready(options), TypeError);
    await assert.rejects(tree.ready(3000), /such as \{ port: 3000 \}/);
  });

  it("is refused as an option, which would not wait", () => {
    assert.throws(() => spawn(process.execPath, ["-e", ""], { ready: 3000 }), /await tree\.ready/);
  });
});
