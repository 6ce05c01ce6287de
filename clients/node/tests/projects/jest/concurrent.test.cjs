describe("together", () => require("../common/scenarios.cjs").concurrent({ test: test.concurrent }));
