import js from "@eslint/js";

const globals = (...names) => ({ globals: Object.fromEntries(names.map((name) => [name, "readonly"])) });

export default [
  { ignores: ["**/.venv"] },
  js.configs.recommended,
  { files: ["tests/**"], languageOptions: globals("Buffer", "console", "crypto", "fetch", "process", "URL", "URLSearchParams") },
  { files: ["examples/**"], languageOptions: globals("console", "fetch", "process") },
  { files: ["cli/**"], languageOptions: globals("document", "fetch", "navigator") },
  // tsc knows the browser's globals, and checks every name there.
  { files: ["console/**"], rules: { "no-undef": "off" } },
];
