// Fills a server with configs and instances, and times the console's lists. It fails if one takes 200 ms or more.

const assert = require('node:assert/strict');
const { startServer } = require('./server');

const LIMIT_MS = 200;
const WRITERS = 128;
const ROUNDS = 9;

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
    assert.ok(response.ok && page.includes('<tbody><tr'), `${url} lists nothing`);
  }
  return times.sort((a, b) => a - b)[ROUNDS >> 1];
}

async function main(count) {
  const server = await startServer();
  await server.call('PUT', '/v1/ns/operator/switches', { entry: 'check', value: false });
  console.error(`Writing ${count} configs`);
  await repeat(count, (n) => server.publish(`app-${n}.yaml`, `port: ${n}\n`, { group: `G${n % 20}`, config_tags: `team-${n % 50}` }));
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
    '/ui/configs/compare?with=staging',
    '/ui/services',
    '/ui/services?q=9&hideEmpty=true',
    '/ui/service?service=large',
    '/ui/service?service=large&q=east',
    '/ui/namespaces',
    '/ui/audit',
  ];
  const time = async (path, remark = '') => {
    const ms = await medianMs(server.url + path);
    console.log(`${ms.toFixed(1).padStart(8)} ms  ${path}${remark}`);
    return ms;
  };
  console.log(`${count} configs and ${count} instances; the median of ${ROUNDS} requests`);
  let slowest = 0;
  for (const path of paths) slowest = Math.max(slowest, await time(path));
  await time('/ui/configs?content=99', ' (reads every config, so it is not held to the limit)');
  process.exit(slowest < LIMIT_MS ? 0 : 1);
}

main(Number(process.argv[2]));
