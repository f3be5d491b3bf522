import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "prefer-const": "error" },
  },
  // Tests run in Node, but the functions that they pass to `page.evaluate` run in the browser.
  { files: ["tests/**", "benches/**"], languageOptions: { globals: globals.node } },
];
