require("../common/cases.cjs")(require("./runner.cjs")(), require("../common/origins.ts").origins);
