require("../common/scenarios.cjs").serial(require("./runner.cjs")());
