// The console's entry point: menus, shortcuts and small conveniences.

import { handleActions } from './actions.js';
import { Editor } from './editor.js';
import { complete, keepFresh } from './live.js';

const CHORD_MS = 1500;

/**
 * @param {ParentNode} root
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
const find = (root, selector) => root.querySelector(selector);

/** @param {Element | null} kept */
function closeMenus(kept) {
  for (const menu of document.querySelectorAll('details.menu[open]')) {
    if (menu !== kept) menu.removeAttribute('open');
  }
}

let chordStarted = -Infinity;

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (!(event.target instanceof Element) || document.querySelector('dialog[open]')) return;
  if (event.key === 'Escape') {
    find(document, 'details.menu[open] summary')?.focus();
    closeMenus(null);
  }
  const isTyping = event.target.matches('textarea, select, input:not([type=checkbox], [type=radio])');
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const search = find(document, 'input[type=search]');
  if (event.timeStamp - chordStarted < CHORD_MS) {
    find(document, `aside [data-key="${CSS.escape(event.key)}"]`)?.click();
  } else if (event.key === '/' && search) {
    event.preventDefault();
    search.focus();
  }
  chordStarted = event.key === 'g' ? event.timeStamp : -Infinity;
}

/** @param {Event} event */
function onChange({ target }) {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement) || !target.form) return;
  if (target.form.matches('[data-follow]')) {
    // The next page gives the focus back, so that arrow keys can walk through the choices.
    const value = target.type === 'radio' ? `[value="${CSS.escape(target.value)}"]` : '';
    sessionStorage.setItem('focus', `[data-follow] [name="${target.name}"]${value}`);
    target.form.requestSubmit();
  } else if (target instanceof HTMLInputElement && target.matches('[data-select-all]')) {
    for (const box of target.form.querySelectorAll('input')) {
      if (box.name === 'ids') box.checked = target.checked;
    }
  }
}

function restoreFocus() {
  const selector = sessionStorage.getItem('focus');
  sessionStorage.removeItem('focus');
  if (selector) find(document, selector)?.focus();
}

const editorRoot = find(document, '.editor');
handleActions(editorRoot && new Editor(editorRoot));
complete(document);
restoreFocus();
keepFresh();
document.addEventListener('keydown', onKey);
document.addEventListener('change', onChange);
document.addEventListener('click', ({ target }) => {
  closeMenus(target instanceof Element && !target.closest('button') ? target.closest('details.menu') : null);
});
