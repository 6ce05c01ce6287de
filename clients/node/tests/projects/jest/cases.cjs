require("../common/cases.cjs")(globalThis, require("../common/origins.ts").origins);
