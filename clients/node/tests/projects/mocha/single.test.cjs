require("../common/scenarios.cjs").single(require("./runner.cjs")());
