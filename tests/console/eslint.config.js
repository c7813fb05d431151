const js = require('@eslint/js');
const globals = require('globals');

// The paths are from the repository's root. Tests hold functions that run in the page.
module.exports = [
  js.configs.recommended,
  { files: ['src/**/*.js'], languageOptions: { globals: globals.browser } },
  { files: ['tests/**/*.js'], languageOptions: { sourceType: 'commonjs', globals: { ...globals.node, ...globals.browser } } },
];
