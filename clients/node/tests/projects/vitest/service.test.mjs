import esbuild from "esbuild";
import { test } from "vitest";
import { service } from "../common/scenarios.cjs";

service({ test }, esbuild);
