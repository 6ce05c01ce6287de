// The harness installs this as node_modules/library.

const { spawn } = require("node:child_process");

module.exports = {
  spawn: (...args) => spawn(...args),
  spawnLater: (file, args, options, done) => setImmediate(() => done(spawn(file, args, options))),
};
