// Keeps a page current by fetching it again and changing only what differs, so focus and typing survive.

const PATIENCE_MS = 15_000;
// The Swedish form is the ISO one, which reads the same in both languages.
const localTime = new Intl.DateTimeFormat('sv', { dateStyle: 'short', timeStyle: 'medium' });

/**
 * Puts times in the visitor's zone, and gives each cell its heading, for a window too narrow for columns.
 * @param {ParentNode} root
 */
export function complete(root) {
  for (const table of root.querySelectorAll('.table')) {
    const headings = table.querySelectorAll('thead th');
    for (const cell of table.querySelectorAll('td')) cell.dataset.heading = headings[cell.cellIndex]?.textContent ?? '';
  }
  for (const time of root.querySelectorAll('time')) {
    time.textContent = localTime.format(new Date(time.dateTime));
    time.title = time.dateTime;
  }
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function morph(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const [olds, news] = [[...shown.childNodes], [...fresh.childNodes]];
  news.forEach((node, index) => {
    const old = olds[index];
    if (!old) shown.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old instanceof Element && node instanceof Element && isSameThing(old, node)) morph(old, node);
    else old.replaceWith(node);
  });
  olds.slice(news.length).forEach((old) => old.remove());
}

/**
 * A focused button must never come to act on another row.
 * @param {Element} a
 * @param {Element} b
 */
function isSameThing(a, b) {
  return a.tagName === b.tagName && a.getAttribute('data-key') === b.getAttribute('data-key');
}

let latestRefresh = 0;

export async function refresh() {
  const turn = ++latestRefresh;
  const warning = /** @type {HTMLElement} */ (document.getElementById('unreachable'));
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    // The login has ended.
    if (response.redirected) return location.assign(response.url);
    const fresh = new DOMParser().parseFromString(await response.text(), 'text/html').querySelector('main');
    if (turn !== latestRefresh) return;
    warning.hidden = fresh !== null;
    if (!fresh) return;
    complete(fresh);
    morph(/** @type {HTMLElement} */ (document.querySelector('main')), fresh);
  } catch {
    warning.hidden = false;
  }
}

/** Goes on even while the page is an error, so a service that comes back is shown again. */
export async function keepFresh() {
  const seconds = Number(document.querySelector('[data-live]')?.getAttribute('data-live') ?? 0);
  while (seconds > 0) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (!document.hidden && !document.querySelector('dialog[open]')) await refresh();
  }
}
