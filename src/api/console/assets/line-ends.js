// A text area turns every line end into LF. This puts the original ones back.

/** @param {string} text */
export const withPlainLineEnds = (text) => text.replace(/\r\n?/g, '\n');

/**
 * Lines that were there before keep their ends, and new ones get the most common end.
 * @param {string} original
 * @param {string} edited With LF only.
 */
export function withOriginalLineEnds(original, edited) {
  if (!original.includes('\r')) return edited;
  const [before, after] = [original.split(/\r\n?|\n/), edited.split('\n')];
  const ends = original.match(/\r\n?|\n/g) ?? [];
  const uses = (/** @type {string} */ wanted) => ends.filter((end) => end === wanted).length;
  const [usual] = ['\r\n', '\n', '\r'].sort((a, b) => uses(b) - uses(a));

  const shift = before.length - after.length;
  let [first, last] = [0, after.length - 1];
  while (first < last && before[first] === after[first]) first += 1;
  while (last >= first && last + shift >= first && before[last + shift] === after[last]) last -= 1;
  /** @type {Map<string, string[]>} The ends of the lines between the first and the last change, by text. */
  const between = new Map();
  for (let index = last + shift; index >= first; index -= 1) {
    between.set(before[index], between.get(before[index]) ?? []).get(before[index])?.push(ends[index]);
  }

  /** @param {number} index */
  const endOf = (index) => {
    if (index < first) return ends[index];
    if (index > last) return ends[index + shift];
    return between.get(after[index])?.pop() ?? (shift === 0 ? ends[index] : undefined);
  };
  let previous = '';
  const lines = after.map((line, index) => {
    if (index === after.length - 1) return line;
    const end = endOf(index) ?? usual;
    // A lone CR and the LF of an empty line would fuse into one line end.
    previous = previous === '\r' && line === '' && end === '\n' ? '\r' : end;
    return line + previous;
  });
  return lines.join('');
}
