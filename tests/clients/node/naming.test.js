const assert = require('node:assert/strict');
const { once } = require('node:events');
const { createServer } = require('node:net');
const { test } = require('node:test');
const { eventually, namingClient, unique } = require('./support');

const GROUP = unique('GROUP');

const instance = (port, fields = {}) => ({ ip: '127.0.0.1', port, ...fields });
const ports = (hosts) => hosts.map((host) => host.port).sort();

/** Asks the server. The SDK discards an empty answer, so these tests never remove a service's last instance. */
const query = (client, service, clusters = '') => client.getAllInstances(service, GROUP, clusters, false);

test('registers and deregisters', async (t) => {
  const [provider, consumer, service] = [await namingClient(t), await namingClient(t), unique('orders')];
  assert.equal(await consumer.getServerStatus(), 'UP');
  assert.deepEqual(await query(consumer, service), []);

  const metadata = { zone: '东 🦀 a+b&c=%', methods: 'call,'.repeat(1000) };
  const sent = instance(9001, { clusterName: 'east', weight: 2.5, metadata });
  await provider.registerInstance(service, sent, GROUP);
  const [found] = await query(consumer, service);
  assert.deepEqual(found, { ...found, ...sent, healthy: true, enabled: true, ephemeral: true });

  await provider.registerInstance(service, instance(9002), GROUP);
  await provider.deregisterInstance(service, sent, GROUP);
  assert.deepEqual(ports(await query(consumer, service)), [9002]);
});

test('a list follows cluster, enabled and namespace', async (t) => {
  const [client, service] = [await namingClient(t), unique('orders')];
  const other = await namingClient(t, { namespace: unique('team') });
  await client.registerInstance(service, instance(9001, { clusterName: 'east' }), GROUP);
  await client.registerInstance(service, instance(9002, { clusterName: 'west' }), GROUP);
  await client.registerInstance(service, instance(9003, { clusterName: 'east', enabled: false }), GROUP);
  await other.registerInstance(service, instance(9004), GROUP);
  assert.deepEqual(ports(await query(client, service)), [9001, 9002]);
  assert.deepEqual(ports(await query(client, service, 'east')), [9001]);
  assert.deepEqual(ports(await query(other, service)), [9004]);
});

test('a subscriber hears changes over UDP', async (t) => {
  const log = [];
  const [provider, consumer, service] = [await namingClient(t), await namingClient(t, { log }), unique('orders')];
  await provider.registerInstance(service, instance(9001), GROUP);
  let seen;
  consumer.subscribe({ serviceName: service, groupName: GROUP }, (hosts) => (seen = ports(hosts)));
  await eventually([9001], () => seen);

  await provider.registerInstance(service, instance(9002, { metadata: { methods: 'call,'.repeat(1000) } }), GROUP);
  await eventually([9001, 9002], () => seen);
  // Polling would also bring the change, so only the SDK's log proves a push.
  await eventually(true, () => log.some((line) => line.includes('received push data') && line.includes('call,')));
  await provider.deregisterInstance(service, instance(9001), GROUP);
  await eventually([9002], () => seen);
});

test('only a beating or persistent instance outlasts the timeout', async (t) => {
  const probed = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(probed, 'listening');
  t.after(() => probed.close());
  const [staying, leaving] = [await namingClient(t), await namingClient(t)];
  const [service, database] = [unique('orders'), unique('database')];
  const persistent = instance(probed.address().port, { ephemeral: false });
  const metadata = {
    'preserved.heart.beat.interval': '500',
    'preserved.heart.beat.timeout': '2000',
    'preserved.ip.delete.timeout': '8000',
  };
  await leaving.registerInstance(database, { ...persistent, metadata }, GROUP);
  await staying.registerInstance(service, instance(9001, { metadata }), GROUP);
  await leaving.registerInstance(service, instance(9002, { metadata }), GROUP);
  assert.deepEqual(ports(await query(staying, service)), [9001, 9002]);

  await leaving.close();
  await eventually([9001], async () => ports(await query(staying, service)));
  assert.deepEqual(ports(await query(staying, database)), [persistent.port]);
  await staying.deregisterInstance(database, persistent, GROUP);
});

test('a refused registration leaves the client usable', async (t) => {
  const log = [];
  const [client, service] = [await namingClient(t, { log }), unique('orders')];
  await assert.rejects(client.registerInstance(service, instance(70_000), GROUP));
  assert.match(log.join('\n'), /code: 400 msg: .*port/);
  await client.registerInstance(service, instance(9001), GROUP);
  assert.deepEqual(ports(await query(client, service)), [9001]);
});
