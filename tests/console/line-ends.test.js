const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');
const { test } = require('node:test');

const source = readFileSync(`${__dirname}/../../src/api/console/assets/line-ends.js`, 'utf8');
const loading = import(`data:text/javascript,${encodeURIComponent(source)}`);

function* texts(length) {
  yield '';
  for (const rest of length > 0 ? texts(length - 1) : []) for (const first of 'ab\r\n') yield first + rest;
}

test('every short text survives the editor, and no edit is altered', async () => {
  const { withOriginalLineEnds, withPlainLineEnds } = await loading;
  const edits = [...texts(3)].filter((text) => !text.includes('\r'));
  for (const original of texts(5)) {
    assert.equal(withOriginalLineEnds(original, withPlainLineEnds(original)), original);
    for (const edited of edits) assert.equal(withPlainLineEnds(withOriginalLineEnds(original, edited)), edited);
  }
});

test('untouched lines keep their ends, and new ones get the usual end', async () => {
  const { withOriginalLineEnds } = await loading;
  assert.equal(withOriginalLineEnds('a\r\nb\nc\r\nd\r\n', 'A\nb\nnew\nc\nD\n'), 'A\r\nb\nnew\r\nc\r\nD\r\n');
  assert.equal(withOriginalLineEnds('a\r\nb\nc\r\n', 'a\nB\nc\n'), 'a\r\nB\nc\r\n');
});
