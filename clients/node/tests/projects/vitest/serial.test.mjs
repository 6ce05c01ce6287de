import * as vitest from "vitest";
import { serial } from "../common/scenarios.cjs";

serial(vitest);
