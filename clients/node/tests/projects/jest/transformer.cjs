const esbuild = require("esbuild");

module.exports = { process: (source) => esbuild.transformSync(source, { loader: "ts", format: "cjs" }) };
