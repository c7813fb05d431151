// The editor is a plain text area with invisible letters, so typing, undo, search, input methods and screen readers
// are the browser's own. Behind it, only the lines in view are painted in colour.

import { post } from './actions.js';
import { highlight } from './highlight.js';
import { withOriginalLineEnds, withPlainLineEnds } from './line-ends.js';
import { StandIn, lineHeight, type } from './stand-in.js';

const CHECK_PAUSE_MS = 500;
/** Asking where the caret is takes time in proportion to the text, so it waits for a pause in the typing. */
const CARET_PAUSE_MS = 200;
/** While a longer line is in view, the area shows its own letters, so that the line is not laid out twice. */
const LONGEST_PAINTED = 50_000;
const EDITS = /^(?:.|Enter|Tab|Backspace|Delete)$/u;
/** The code of any key that an input method has taken. */
const INPUT_METHOD_KEY = 229;
const STAYS_CLOSE = /^(?:Shift|CapsLock|Dead|Arrow.*)$/;

export class Editor {
  /** The content as the server sent it. */
  #source;
  /** @type {string[]} Those of `#area`. */
  #lines = [];
  #faultyLine = 0;
  #isDirty = false;
  #tabLeaves = false;
  #checkTimer = 0;
  #caretTimer = 0;
  #checks = 0;
  #root;
  #whole;
  /** @type {StandIn | undefined} */
  #standIn;

  /** @param {HTMLElement} root */
  constructor(root) {
    const area = /** @type {HTMLTextAreaElement} */ (root.querySelector('textarea'));
    this.#root = root;
    this.#whole = area;
    this.form = /** @type {HTMLFormElement} */ (root.closest('form'));
    /** @type {string} */
    const source = JSON.parse(root.dataset.source ?? '""');
    this.#source = source;
    area.value = withPlainLineEnds(source);
    area.setSelectionRange(0, 0);
    this.#changed();

    root.addEventListener('scroll', () => this.#paint(), true);
    root.addEventListener('keydown', (event) => event.target === this.#area && this.#onKey(event));
    // Moving the focus would break a word that an input method is composing, so that waits until one is done.
    let afterWord = 0;
    area.addEventListener('compositionend', () => (afterWord = setTimeout(() => this.#lighten(), CARET_PAUSE_MS)));
    area.addEventListener('compositionstart', () => clearTimeout(afterWord));
    area.addEventListener('focus', () => this.#settle());
    area.addEventListener('wheel', () => this.#settle(), { passive: false });
    for (const name of ['pointerdown', 'resize']) window.addEventListener(name, () => this.#settle());
    document.addEventListener('selectionchange', () => {
      clearTimeout(this.#caretTimer);
      this.#caretTimer = setTimeout(() => this.#showCaret(), CARET_PAUSE_MS);
    });
    new ResizeObserver(() => this.#paint()).observe(area);
    this.form.addEventListener('input', () => {
      this.#isDirty = true;
      this.#changed();
    });
    document.addEventListener('keydown', (event) => {
      if (!(event.ctrlKey || event.metaKey) || event.key !== 's' || area.readOnly) return;
      event.preventDefault();
      if (!document.querySelector('dialog[open]')) this.form.requestSubmit();
    });
    window.addEventListener('beforeunload', (event) => this.#isDirty && event.preventDefault());
  }

  /** The one that takes the keys. */
  get #area() {
    return this.#standIn?.area ?? this.#whole;
  }

  #lighten() {
    if (this.#standIn || document.activeElement !== this.#whole || !StandIn.suits(this.#whole)) return;
    this.#standIn = new StandIn(this.#whole);
    this.#read();
  }

  #settle() {
    const standIn = this.#standIn;
    if (!standIn) return;
    this.#standIn = undefined;
    standIn.leave();
    this.#read();
  }

  content() {
    return withOriginalLineEnds(this.#source, (this.#standIn ?? this.#whole).value);
  }

  /** The text is safe with the server, so the page may be left. */
  release() {
    this.#isDirty = false;
  }

  /**
   * Continues from another person's version.
   * @param {string} merged
   * @param {Record<string, string>} fields
   */
  rebase(merged, fields) {
    this.#settle();
    this.#source = merged;
    for (const [name, value] of Object.entries(fields)) this.#field(name).value = value;
    this.#area.value = withPlainLineEnds(merged);
    this.#area.focus();
    this.#changed();
  }

  /**
   * Both count from 1, and columns count characters.
   * @param {number} line
   * @param {number} column
   */
  goTo(line, column) {
    this.#settle();
    const start = this.#lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    const offset = start + [...(this.#lines[line - 1] ?? '')].slice(0, column - 1).join('').length;
    this.#area.setSelectionRange(offset, offset);
    this.#area.focus();
    this.#area.scrollTop = line * lineHeight(this.#area) - this.#area.clientHeight / 2;
  }

  /** @param {string} name */
  #field(name) {
    return /** @type {HTMLInputElement} */ (this.form.elements.namedItem(name));
  }

  /** @param {string} selector */
  #part(selector) {
    return /** @type {HTMLElement} */ (this.#root.querySelector(selector));
  }

  #read() {
    this.#lines = this.#area.value.split('\n');
    this.#paint();
  }

  #changed() {
    this.#read();
    clearTimeout(this.#checkTimer);
    this.#checks += 1;
    this.#root.classList.add('unchecked');
    this.#checkTimer = setTimeout(() => this.#check(), CHECK_PAUSE_MS);
  }

  async #check() {
    const turn = this.#checks;
    const [type, dataId] = [this.#field('type').value, this.#field('dataId')?.value ?? ''];
    const fields = new URLSearchParams({ type, dataId, content: this.content() });
    const { part, error } = await post({ url: this.#root.dataset.check ?? '', fields });
    if (turn !== this.#checks) return;
    this.#root.classList.remove('unchecked');
    const verdict = this.#part('.verdict');
    if (part === undefined) verdict.textContent = error ?? '';
    else verdict.innerHTML = part;
    this.#faultyLine = Number(verdict.querySelector('button')?.dataset.line ?? 0);
    this.#paint();
  }

  #paint() {
    const { scrollTop, scrollLeft, clientHeight } = this.#area;
    const height = lineHeight(this.#area);
    const first = Math.max(0, Math.floor(scrollTop / height) - 1);
    const inView = this.#lines.slice(first, first + Math.ceil(clientHeight / height) + 2);
    const firstNumber = (this.#standIn?.skipped.lines ?? 0) + first + 1;
    const isPlain = this.#root.classList.toggle('unpainted', inView.some((text) => text.length > LONGEST_PAINTED));
    const format = this.#field('type').value || (this.#field('dataId')?.value.split('.').pop() ?? '');
    /**
     * @param {number} index
     * @param {(Node | string)[]} parts
     */
    const row = (index, parts) => {
      const line = document.createElement('div');
      line.classList.toggle('faulty', firstNumber + index === this.#faultyLine);
      line.append(...parts);
      return line;
    };
    const [paint, gutter] = [this.#part('.paint'), this.#part('.gutter pre')];
    paint.replaceChildren(...inView.map((text, index) => row(index, isPlain ? [] : highlight(format, text))));
    gutter.replaceChildren(...inView.map((_, index) => row(index, [String(firstNumber + index)])));
    paint.style.translate = `${-scrollLeft}px ${first * height - scrollTop}px`;
    gutter.style.translate = `0 ${first * height - scrollTop}px`;
  }

  #showCaret() {
    let [line, rest] = [0, this.#area.selectionStart];
    while (line < this.#lines.length - 1 && rest > this.#lines[line].length) rest -= this.#lines[line++].length + 1;
    const { lines, columns } = this.#standIn?.skipped ?? { lines: 0, columns: 0 };
    this.#part('.caret').textContent = `${lines + line + 1}:${(line === 0 ? columns : 0) + rest + 1}`;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const tabLeaves = this.#tabLeaves;
    if (event.key !== 'Shift') this.#tabLeaves = event.key === 'Escape';
    if (this.#area.readOnly || event.isComposing || event.keyCode === INPUT_METHOD_KEY) return;
    // The key then acts on the area that has the focus.
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    const edits = !isChord && EDITS.test(event.key) && !(event.key === 'Tab' && tabLeaves);
    if (isChord || !(edits || STAYS_CLOSE.test(event.key)) || this.#standIn?.isNearEdge) this.#settle();
    if (!edits) return;
    this.#lighten();
    if (event.key === 'Enter') this.#breakLine();
    else if (event.key === 'Tab') this.#indent(event.shiftKey);
    else return;
    event.preventDefault();
  }

  /** That of the first indented line. */
  #unit() {
    return /^(?:\t| {2,4})/m.exec(this.#whole.value)?.[0] ?? '  ';
  }

  #lineStart() {
    const { value, selectionStart } = this.#area;
    return selectionStart === 0 ? 0 : value.lastIndexOf('\n', selectionStart - 1) + 1;
  }

  #breakLine() {
    const before = this.#area.value.slice(this.#lineStart(), this.#area.selectionStart);
    const opensBlock = /[:{[]$/.test(before.trimEnd());
    type(`\n${/^[ \t]*/.exec(before)?.[0]}${opensBlock ? this.#unit() : ''}`);
  }

  /** @param {boolean} isOutward */
  #indent(isOutward) {
    const { value, selectionStart, selectionEnd } = this.#area;
    const [unit, start] = [this.#unit(), this.#lineStart()];
    if (selectionStart === selectionEnd && !isOutward) return void type(unit);
    const lineEnd = value.indexOf('\n', Math.max(selectionStart, selectionEnd - 1));
    const end = lineEnd < 0 ? value.length : lineEnd;
    const lines = value.slice(start, end);
    const moved = isOutward
      ? lines.replace(new RegExp(`^(?:\t| {1,${unit.length}})`, 'gm'), '')
      : lines.replace(/^(?=.)/gm, unit);
    if (moved === lines) return;
    this.#area.setSelectionRange(start, end);
    type(moved);
    const caret = Math.max(start, selectionStart + moved.length - lines.length);
    if (selectionStart === selectionEnd) this.#area.setSelectionRange(caret, caret);
    else this.#area.setSelectionRange(start, start + moved.length);
  }
}
