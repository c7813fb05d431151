const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { randomInt } = require('node:crypto');
const { once } = require('node:events');
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');

// Otherwise a signal would skip the exit handlers, which stop the servers and delete their data.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** Starts the binary on a free port, with its data in a new folder. */
async function startServer(env = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'nacre-console-'));
  for (let tries = 1; ; tries += 1) {
    // Below the ports that the kernel hands out.
    const port = randomInt(20_000, 30_000);
    const child = spawn(process.env.NACRE_BINARY, ['serve', '--port', port, '--data-dir', join(folder, 'data')], {
      env,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const stop = () => {
      child.kill('SIGKILL');
      rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
    };
    let log = '';
    const ready = new Promise((resolve) => {
      child.stderr.on('data', (text) => (log += text).includes('is ready') && resolve(true));
    });
    if (await Promise.race([ready, once(child, 'close').then(() => false)])) {
      process.on('exit', stop);
      return new Server(`127.0.0.1:${port}`, folder, env.NACRE_ADMIN_PASSWORD, stop);
    }
    assert.ok(log.includes('cannot listen') && tries < 20, log);
  }
}

class Server {
  constructor(address, folder, password, stop) {
    Object.assign(this, { address, folder, password, stop, url: `http://${address}/nacos` });
  }

  /** Calls a Nacos route as the administrator. */
  async call(method, path, fields = {}) {
    const query = new URLSearchParams(fields);
    const headers = { Authorization: `Basic ${btoa(`nacos:${this.password}`)}` };
    const [url, body] = method === 'POST' ? [path, query] : [`${path}?${query}`, undefined];
    const response = await fetch(this.url + url, { method, headers, body });
    // Not text(), which drops a byte order mark.
    const text = Buffer.from(await response.arrayBuffer()).toString();
    if (response.status === 404) return null;
    assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
    return text;
  }

  publish(dataId, content, more = {}) {
    return this.call('POST', '/v1/cs/configs', { dataId, group: 'DEFAULT_GROUP', content, ...more });
  }

  content(dataId, more = {}) {
    return this.call('GET', '/v1/cs/configs', { dataId, group: 'DEFAULT_GROUP', ...more });
  }
}

module.exports = { startServer };
