// A worker thread that owns a tree, passes on the tree's announcement, and stops it when it is sent a message.

const { parentPort, workerData } = require("node:worker_threads");
const { spawn } = require("nostray");

const tree = spawn(workerData.command, workerData.args, { env: workerData.env });
tree.stdout.once("data", (line) => parentPort.postMessage(JSON.parse(line)));
parentPort.once("message", async () => parentPort.postMessage((await tree.stop()).verdict));
