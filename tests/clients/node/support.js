const assert = require('node:assert/strict');
const { randomUUID } = require('node:crypto');
const { createRequire } = require('node:module');
const { setTimeout: sleep } = require('node:timers/promises');
const { format, isDeepStrictEqual } = require('node:util');

// The SDK has no setting for the address that it reports as its own, and reads it as it loads.
createRequire(require.resolve('nacos-naming'))('address').ip = () => '127.0.0.1';
const { NacosNamingClient } = require('nacos');
// NacosConfigClient is a proxy that makes all clients on a machine share one of these, through port 7777.
const { DataClient } = require('nacos-config');

const PATIENCE_MS = 45_000;
const { NACOS_SERVER: server, NACOS_USERNAME: username, NACOS_PASSWORD: password } = process.env;

/** A name that no other test or run uses. */
const unique = (prefix) => `${prefix}-${randomUUID().slice(0, 8)}`;

/** Waits until `read` gives the expected value. */
async function eventually(expected, read) {
  const deadline = Date.now() + PATIENCE_MS;
  let actual = await read();
  while (!isDeepStrictEqual(actual, expected) && Date.now() < deadline) {
    await sleep(50);
    actual = await read();
  }
  assert.deepEqual(actual, expected);
}

/** A config client that closes with the test `t`. */
function configClient(t, options = {}) {
  const client = new DataClient({
    serverAddr: server,
    username,
    password,
    cacheDir: unique('cache'),
    requestTimeout: 20_000,
    ...options,
  });
  t.after(() => client.close());
  return client;
}

/** A naming client that closes with the test `t`, and adds the lines that it logs to `log`. */
async function namingClient(t, { namespace = 'public', log = [] } = {}) {
  const write = (...parts) => log.push(format(...parts));
  const logger = { debug: write, info: write, warn: write, error: write };
  const client = new NacosNamingClient({ serverList: server, namespace, username, password, logger });
  await client.ready();
  t.after(() => client.close());
  return client;
}

module.exports = { configClient, eventually, namingClient, unique };
