// A browser goes over all of a text area for each key, which takes 100 ms at 1 MB. So while someone types in a large
// text, a small area with the part around the caret stands in for it. Its changes go back as one step of undo.

/** How many characters it holds on each side of the selection. */
const REACH = 16_000;
const LARGE = 6 * REACH;

/**
 * The only way to change a text area that its undo knows of.
 * @param {string} text
 */
export const type = (text) => document.execCommand('insertText', false, text);

/** @param {HTMLTextAreaElement} area */
export const lineHeight = (area) => parseFloat(getComputedStyle(area).lineHeight);

export class StandIn {
  #whole;
  #text;
  #from;
  #to;
  /** Where its part begins in the whole area, in pixels. */
  #origin;

  /** @param {HTMLTextAreaElement} whole */
  static suits({ value, selectionStart, selectionEnd }) {
    return value.length > LARGE && selectionEnd - selectionStart < REACH;
  }

  /**
   * Takes the focus.
   * @param {HTMLTextAreaElement} whole
   */
  constructor(whole) {
    const { value, selectionStart, selectionEnd, selectionDirection, scrollTop, scrollLeft, clientWidth, clientHeight } = whole;
    const reached = Math.max(0, selectionStart - REACH);
    const lineStart = value.slice(0, reached).lastIndexOf('\n') + 1;
    this.#whole = whole;
    this.#text = value;
    this.#from = reached - lineStart < REACH ? lineStart : reached;
    this.#to = Math.min(value.length, selectionEnd + REACH);
    const above = value.slice(0, this.#from).split('\n');
    const cutOff = above.pop() ?? '';
    /** How many lines, and how much of its first line, come before its part. */
    this.skipped = { lines: above.length, columns: cutOff.length };
    const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement('canvas').getContext('2d'));
    const { fontSize, fontFamily } = getComputedStyle(whole);
    ruler.font = `${fontSize} ${fontFamily}`;
    this.#origin = { top: above.length * lineHeight(whole), left: ruler.measureText(cutOff).width };

    this.area = document.createElement('textarea');
    for (const { name, value: setting } of whole.attributes) this.area.setAttribute(name, setting);
    this.area.className = 'stand-in';
    Object.assign(this.area.style, { width: `${clientWidth}px`, height: `${clientHeight}px` });
    this.area.value = value.slice(this.#from, this.#to);
    whole.after(this.area);
    this.area.setSelectionRange(selectionStart - this.#from, selectionEnd - this.#from, selectionDirection);
    this.area.focus({ preventScroll: true });
    this.area.scrollTo(scrollLeft - this.#origin.left, scrollTop - this.#origin.top);
  }

  /** The whole text, with the changes. */
  get value() {
    return this.#text.slice(0, this.#from) + this.area.value + this.#text.slice(this.#to);
  }

  /** Whether the selection has come close to where the text was cut. */
  get isNearEdge() {
    const { selectionStart, selectionEnd, value } = this.area;
    return (this.#from > 0 && selectionStart < REACH / 2) || (this.#to < this.#text.length && value.length - selectionEnd < REACH / 2);
  }

  /** Gives the changes, the selection and the focus back. */
  leave() {
    const { value: after, selectionStart, selectionEnd, selectionDirection, scrollTop, scrollLeft } = this.area;
    const [whole, before, wanted] = [this.#whole, this.#text.slice(this.#from, this.#to), this.value];
    const shorter = Math.min(before.length, after.length);
    let [head, tail] = [0, 0];
    while (head < shorter && before[head] === after[head]) head += 1;
    while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
    this.area.remove();
    whole.setSelectionRange(this.#from + head, this.#to - tail);
    whole.focus({ preventScroll: true });
    if (before !== after) type(after.slice(head, after.length - tail));
    // A browser widens a selection that splits a character, and the text matters more than the undo.
    if (whole.value !== wanted) whole.value = wanted;
    whole.setSelectionRange(this.#from + selectionStart, this.#from + selectionEnd, selectionDirection);
    whole.scrollTo(scrollLeft + this.#origin.left, scrollTop + this.#origin.top);
  }
}
