import * as vitest from "vitest";
import cases from "../common/cases.cjs";
import { origins } from "../common/origins.ts";

cases(vitest, origins);
