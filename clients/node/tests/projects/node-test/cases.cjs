const { after, describe, test } = require("node:test");

// Node files a test under the module that calls these.
const runner = { describe: (...args) => describe(...args), test: (...args) => test(...args), afterAll: after };
require("../common/cases.cjs")(runner, require("../common/origins.ts").origins);
