require("../common/scenarios.cjs").service({ test: it }, require("esbuild"));
