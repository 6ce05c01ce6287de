// Runs an MCP server behind npx. Stopping the tree ends npx, its shell and the server, and so does this program's death.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { wrap } from "nostray";

const { command, args, tree } = wrap("npx", ["--no", "mcp-server-memory"], { eofWait: 2000 });
const client = new Client({ name: "example", version: "1.0.0" });
await client.connect(new StdioClientTransport({ command, args }));

const { tools } = await client.listTools();
console.log("tools", ...tools.map(({ name }) => name));
console.log("running", ...(await tree.processes()).map(({ pid }) => pid));

// The client closes the server's input, and the server has `eofWait` to exit before it is signalled.
const [{ verdict, code }] = await Promise.all([tree.stop(), client.close()]);
console.log(verdict, code);
