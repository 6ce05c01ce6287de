require("../common/scenarios.cjs").serial(globalThis);
