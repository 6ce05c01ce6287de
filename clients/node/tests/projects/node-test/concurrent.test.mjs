import { describe, test } from "node:test";
import { concurrent } from "../common/scenarios.cjs";

describe("together", { concurrency: true }, () => concurrent({ test: (...args) => test(...args) }));
