import js from "@eslint/js";
import globals from "globals";

// Names from a profile must stay text, so the viewer has no way to parse markup.
const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"];

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-eval": "error", "no-var": "error", "prefer-const": "error" } },
  { ignores: ["viewer/**"], languageOptions: { globals: globals.node } },
  { files: ["viewer/**", "tests/viewer/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["viewer/**"],
    rules: {
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property }))],
      // A memo takes arguments that only say when to compute again.
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-shadow": "error",
    },
  },
];
