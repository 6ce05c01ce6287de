require("../common/scenarios.cjs").single({ test });
