import { test } from "vitest";
import { single } from "../common/scenarios.cjs";

single({ test });
