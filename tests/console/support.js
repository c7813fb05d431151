const assert = require('node:assert/strict');
const { createRequire } = require('node:module');
const { join } = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { isDeepStrictEqual } = require('node:util');
const { chromium } = require('playwright-core');

// The SDK has no setting for the address that it reports as its own, and reads it as it loads.
createRequire(require.resolve('nacos-naming'))('address').ip = () => '127.0.0.1';
const { NacosNamingClient } = require('nacos');
const { DataClient } = require('nacos-config');

const PATIENCE_MS = 60_000;

const launchBrowser = () =>
  chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'],
  });

/** Waits until `read` gives the expected value. */
async function eventually(expected, read) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!isDeepStrictEqual(await read(), expected) && Date.now() < deadline) await sleep(50);
  assert.deepEqual(await read(), expected);
}

/** A page in a profile of its own, with the steps that a person takes. `faults` gathers script and policy errors. */
async function openTab(browser, server, options = {}) {
  const context = await browser.newContext({ locale: 'en-US', viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const [page, faults] = [await context.newPage(), []];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => message.text().includes('Content Security Policy') && faults.push(message.text()));
  page.on('dialog', (question) => question.accept());
  const dialog = page.locator('dialog[open]');
  const button = (name, within = page.locator('main')) => within.getByRole('button', { name, exact: true });
  /** Does something that leads to another page, and waits until that page's script runs. */
  const leave = (step) => Promise.all([page.waitForEvent('load'), step()]);
  return {
    page,
    faults,
    dialog,
    button,
    leave,
    editor: page.locator('.editor textarea'),
    go: (path) => page.goto(server.url + path),
    follow: (name) => leave(() => page.locator('main').getByRole('link', { name }).first().click()),
    press: (name, within) => button(name, within).click(),
    see: (text, within = page.locator('main')) => within.getByText(text).first().waitFor(),
    row: (text) => page.locator('main tr', { hasText: text }),
    /** Ends an action that stays on its page. */
    async confirm(name) {
      await page.evaluate(() => document.getElementById('toast').replaceChildren());
      await button(name, dialog).click();
      await page.locator('#toast:not(:empty)').waitFor();
    },
    /** Ends an action that leads to another page. */
    conclude: (name) => leave(() => button(name, dialog).click()),
    async download(name) {
      const [file] = await Promise.all([page.waitForEvent('download'), button(name).click()]);
      const path = join(server.folder, `${Date.now()}-${file.suggestedFilename()}`);
      await file.saveAs(path);
      return path;
    },
  };
}

const credentials = (server) => (server.password ? { username: 'nacos', password: server.password } : {});

/** An SDK client that listens to a config. `heard` grows with each content. */
function listen(server, dataId, options = {}) {
  const cacheDir = join(server.folder, `cache-${Math.random()}`);
  const client = new DataClient({ serverAddr: server.address, cacheDir, requestTimeout: PATIENCE_MS, ...credentials(server), ...options });
  const heard = [];
  client.subscribe({ dataId, group: 'DEFAULT_GROUP' }, (content) => heard.push(content));
  return { heard, close: () => client.close() };
}

async function namingClient(server) {
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const client = new NacosNamingClient({ serverList: server.address, namespace: 'public', logger, ...credentials(server) });
  await client.ready();
  return client;
}

const configPath = (dataId, tab = '') => `/ui/config${tab}?group=DEFAULT_GROUP&dataId=${dataId}`;

module.exports = { configPath, eventually, launchBrowser, listen, namingClient, openTab };
