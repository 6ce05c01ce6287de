import { test } from "node:test";
import { single } from "../common/scenarios.cjs";

single({ test: (...args) => test(...args) });
