import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["**/lib/", "**/.scratch/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["**/projects/jest/*.test.cjs"], languageOptions: { globals: globals.jest } },
  { files: ["**/projects/mocha/*.cjs"], languageOptions: { globals: globals.mocha } },
  { files: ["**/*.{ts,cts,mts}"], extends: [typescript.configs.recommended] },
  {
    files: ["**/src/**/*.{ts,cts}"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] },
  },
);
