const esbuild = require("esbuild");

module.exports = {
  process: (source, sourcefile) => esbuild.transformSync(source, { loader: "ts", format: "cjs", sourcemap: "both", sourcefile }),
};
