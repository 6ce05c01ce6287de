import { describe, test } from "vitest";
import { concurrent } from "../common/scenarios.cjs";

describe.concurrent("together", () => concurrent({ test }));
