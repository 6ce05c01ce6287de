import esbuild from "esbuild";
import { test } from "node:test";
import { service } from "../common/scenarios.cjs";

service({ test: (...args) => test(...args) }, esbuild);
