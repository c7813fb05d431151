// Colours one line at a time, with no memory of the lines above, so the cost depends on the window and not the file.

const LONGEST_LINE = 2000;

const STRING = /"(?:[^"\\]|\\.)*"/.source;
const QUOTED = `${STRING}|'[^']*'`;
const NUMBER = /[-+]?\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?/.source;
const VARIABLE = /\$\{[^}]*\}/.source;

/** @param {Record<string, string>} rules Patterns by class; the first that matches wins. */
const grammar = (rules) =>
  new RegExp(Object.entries(rules).map(([name, pattern]) => `(?<${name}>${pattern})`).join('|'), 'g');

const markup = grammar({
  comment: '<!--.*?(?:-->|$)',
  key: '</?[\\w:.?!-]+|[/?]?>',
  string: `(?<==)(?:${QUOTED})`,
  literal: '[\\w:.-]+(?==["\'])',
  variable: `&#?\\w+;|${VARIABLE}`,
});

/** @type {Record<string, RegExp | undefined>} */
const GRAMMARS = {
  json: grammar({ key: `${STRING}(?=\\s*:)`, string: STRING, literal: `${NUMBER}|true|false|null` }),
  yaml: grammar({
    comment: '(?<!\\S)#.*|^---',
    key: `(?=[^\\s#-])(?<=^[\\s-]*)(?:${QUOTED}|[^#:]+)(?=:(?:\\s|$))`,
    string: `(?<![^\\s[{,])(?:${QUOTED})`,
    literal: `(?<=[:,-] |\\[)(?:${NUMBER}|true|false|null|~)(?=\\s*(?:$|[#,\\]}]))`,
    variable: `${VARIABLE}|(?<= )[&*][\\w-]+`,
  }),
  toml: grammar({
    comment: '#.*',
    variable: '^\\s*\\[.*\\]\\s*$',
    key: '^\\s*[\\w."-]+(?=\\s*=)',
    string: QUOTED,
    literal: `\\b(?:${NUMBER}|true|false)\\b`,
  }),
  properties: grammar({
    comment: '^\\s*[#!].*',
    key: '^[^=:]+(?=[=:])',
    literal: `(?<=[=:] ?)(?:${NUMBER}|true|false)$`,
    variable: VARIABLE,
  }),
  xml: markup,
  html: markup,
};
GRAMMARS.yml = GRAMMARS.yaml;

/**
 * @param {string} format
 * @param {string} line
 * @returns {(Node | string)[]}
 */
export function highlight(format, line) {
  const rules = Object.hasOwn(GRAMMARS, format) ? GRAMMARS[format] : undefined;
  if (!rules || line.length > LONGEST_LINE) return [line];
  const parts = [];
  let done = 0;
  for (const { 0: textContent, index, groups = {} } of line.matchAll(rules)) {
    const className = Object.keys(groups).find((name) => groups[name] !== undefined);
    parts.push(line.slice(done, index), Object.assign(document.createElement('span'), { className, textContent }));
    done = index + textContent.length;
  }
  return [...parts, line.slice(done)];
}
