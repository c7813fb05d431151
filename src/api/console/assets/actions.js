// Sends every change to the server, and shows its answer: a dialog, an error, a file or a notice.
// The page is never left before a change has succeeded, so nothing typed is lost.

import { complete, refresh } from './live.js';

/** @typedef {{ url: string, fields: URLSearchParams, file?: File }} Request */
/**
 * @typedef {object} Answer
 * @property {string} [dialog]
 * @property {string} [part]
 * @property {string} [error]
 * @property {string} [notice]
 * @property {string | null} [to]
 * @property {boolean} [reload]
 */

const TOAST_MS = 5000;
const dialog = /** @type {HTMLDialogElement} */ (document.querySelector('dialog'));
const toast = /** @type {HTMLElement} */ (document.getElementById('toast'));
const isChinese = document.documentElement.lang.startsWith('zh');

/** @type {Request | undefined} The request that the open dialog continues. */
let pending;
let isBusy = false;
let toastTimer = 0;

/**
 * @param {Request} request
 * @returns {Promise<Answer>}
 */
export async function post({ url, fields, file }) {
  // A file is the whole body, so the fields then travel in the address.
  const target = file ? `${url}${url.includes('?') ? '&' : '?'}${fields}` : url;
  const type = file ? 'application/octet-stream' : 'application/x-www-form-urlencoded';
  try {
    const headers = { 'X-Nacre-Console': '1', 'Content-Type': type };
    const response = await fetch(target, { method: 'POST', headers, body: file ?? fields });
    const name = response.headers.get('Content-Disposition')?.split('filename=')[1];
    if (name) return save(name, await response.blob());
    if (!response.headers.get('Content-Type')?.includes('json')) {
      return { error: `${response.status}: ${await response.text()}` };
    }
    const answer = await response.json();
    // What is refused before it reaches the console has the form of the Nacos APIs.
    return response.ok ? answer : { error: answer.message ?? answer.error };
  } catch {
    return {
      error: isChinese
        ? '服务器没有响应，无法确定操作是否生效。已输入的内容仍然保留。'
        : 'The server did not answer, so this may or may not have happened. What you typed is kept.',
    };
  }
}

/**
 * @param {string} name
 * @param {Blob} blob
 * @returns {Answer}
 */
function save(name, blob) {
  const link = Object.assign(document.createElement('a'), { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return { notice: name };
}

/**
 * @param {string} text
 * @param {boolean} isError
 */
function showToast(text, isError = false) {
  toast.textContent = text;
  toast.classList.toggle('bad', isError);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), isError ? 2 * TOAST_MS : TOAST_MS);
}

/**
 * The request with a form's fields added. Ticked boxes of one name become one list.
 * @param {Request} request
 * @param {HTMLFormElement} form
 * @returns {Request}
 */
function withFields(request, form) {
  const [fields, data] = [new URLSearchParams(request.fields), new FormData(form)];
  for (const name of new Set(data.keys())) fields.set(name, data.getAll(name).join(','));
  let { file } = request;
  for (const input of form.querySelectorAll('input')) {
    file = input.files?.[0] ?? file;
    // Only the browser knows the visitor's zone.
    if (input.type === 'datetime-local' && input.value) fields.set(input.name, new Date(input.value).toISOString());
  }
  return { url: request.url, fields, file };
}

/**
 * @param {Request} request
 * @param {HTMLElement} source The form or the button.
 * @param {import('./editor.js').Editor | null} editor
 */
async function perform(request, source, editor) {
  if (isBusy) return;
  const slot = source.querySelector('.error');
  slot?.setAttribute('hidden', '');
  isBusy = true;
  source.ariaBusy = 'true';
  const answer = await post(request);
  source.ariaBusy = null;
  isBusy = false;
  if (answer.error !== undefined) {
    if (!slot || source.closest('dialog:not([open])')) return showToast(answer.error, true);
    slot.textContent = answer.error;
    slot.removeAttribute('hidden');
    slot.scrollIntoView({ block: 'nearest' });
  } else if (answer.dialog !== undefined) {
    pending = request;
    dialog.close();
    dialog.innerHTML = answer.dialog;
    complete(dialog);
    dialog.showModal();
  } else if (answer.to) {
    if (request.fields.has('content')) editor?.release();
    sessionStorage.setItem('notice', answer.notice ?? '');
    location.assign(answer.to);
  } else if (answer.reload) {
    location.reload();
  } else {
    dialog.close();
    if (!editor) await refresh();
    for (const box of document.querySelectorAll('input')) {
      if (box.matches('[name=ids], [data-select-all]')) box.checked = false;
    }
    showToast(answer.notice ?? '');
  }
}

/** @param {import('./editor.js').Editor | null} editor */
export function handleActions(editor) {
  document.addEventListener('submit', (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement) || form.getAttribute('method') !== 'post') return;
    event.preventDefault();
    const url = event.submitter?.getAttribute('formaction') ?? form.getAttribute('action') ?? '';
    const earlier = dialog.contains(form) ? pending : undefined;
    const request = withFields(earlier ?? { url, fields: new URLSearchParams() }, form);
    if (editor?.form === form) request.fields.set('content', editor.content());
    perform(request, form, editor);
  });
  document.addEventListener('click', ({ target }) => {
    const button = target instanceof Element ? target.closest('button') : null;
    if (!button) return;
    const { post: url, close, line, column, merged, fields } = button.dataset;
    if (url) perform({ url, fields: new URLSearchParams() }, button, editor);
    if (close !== undefined || line || merged) dialog.close();
    if (line) editor?.goTo(Number(line), Number(column));
    if (merged && fields) editor?.rebase(JSON.parse(merged), JSON.parse(fields));
  });
  const notice = sessionStorage.getItem('notice');
  sessionStorage.removeItem('notice');
  if (notice) showToast(notice);
}
