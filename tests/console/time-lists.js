// Times the editor, then fills a server with configs and instances and times the lists. It fails if a list takes 200 ms
// or more, or the console's script 16 ms for a keystroke.

const assert = require('node:assert/strict');
const { startServer } = require('./server');
const { timeEditor } = require('./time-editor');

const LIMIT_MS = 200;
const KEYSTROKE_LIMIT_MS = 16;
const WRITERS = 128;
const ROUNDS = 9;

const WORDS = 'pool timeout host port retries cache size level enabled user queue topic region idle path batch'.split(' ');

let seed = 1;
const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
const word = () => WORDS[below(WORDS.length)];

/** About 1 KiB, which compresses no better than real configs do. */
function content(n) {
  let text = `port: ${n}\n`;
  while (text.length < 1000) text += `${word()}-${word()}:\n  ${word()}: ${below(1e5)}\n  url: http://${word()}-${below(1e3)}.internal:8080/${word()}\n`;
  return text;
}

async function repeat(count, write) {
  let next = 0;
  const writer = async () => {
    while (next < count) await write(next++);
  };
  await Promise.all(Array.from({ length: WRITERS }, writer));
}

async function medianMs(url) {
  const times = [];
  for (let round = 0; round < ROUNDS; round += 1) {
    const started = performance.now();
    const response = await fetch(url);
    const page = await response.text();
    times.push(performance.now() - started);
    assert.ok(response.ok && page.includes('<tbody><tr') !== url.endsWith('=absent'), `${url} lists the wrong thing`);
  }
  return times.sort((a, b) => a - b)[ROUNDS >> 1];
}

async function main(count) {
  const server = await startServer();
  const keystroke = await timeEditor(server);
  await server.call('PUT', '/v1/ns/operator/switches', { entry: 'check', value: false });
  console.error(`Writing ${count} configs`);
  await repeat(count, (n) => server.publish(`app-${n}.yaml`, content(n), { group: `G${n % 20}`, config_tags: `team-${n % 50}` }));
  await server.publish('app-0.yaml', 'port: 1\n', { group: 'G0', tenant: 'staging' });
  console.error(`Registering ${count} instances`);
  // A tenth in one service, and the rest ten to a service.
  await repeat(count, (n) => {
    const [serviceName, ip] = [n < count / 10 ? 'large' : `service-${Math.floor(n / 10)}`, `127.${n >> 16}.${(n >> 8) & 255}.${n & 255}`];
    return server.call('POST', '/v1/ns/instance', { serviceName, ip, port: 8080, ephemeral: false, metadata: 'zone=east' });
  });
  const paths = [
    '/',
    '/ui/configs',
    `/ui/configs?page=${Math.ceil(count / 50)}`,
    '/ui/configs?q=99',
    '/ui/configs?group=G7&tag=team-7',
    '/ui/configs?content=port:+99',
    '/ui/configs?content=url',
    '/ui/configs?content=absent',
    '/ui/configs/compare?with=staging',
    '/ui/services',
    '/ui/services?q=9&hideEmpty=true',
    '/ui/service?service=large',
    '/ui/service?service=large&q=east',
    '/ui/namespaces',
    '/ui/audit',
  ];
  console.log(`${count} configs of 1 KiB and ${count} instances; the median of ${ROUNDS} requests`);
  let slowest = 0;
  for (const path of paths) {
    const ms = await medianMs(server.url + path);
    console.log(`${ms.toFixed(1).padStart(8)} ms  ${path}`);
    slowest = Math.max(slowest, ms);
  }
  process.exit(slowest < LIMIT_MS && keystroke < KEYSTROKE_LIMIT_MS ? 0 : 1);
}

main(Number(process.argv[2]));
