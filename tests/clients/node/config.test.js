const assert = require('node:assert/strict');
const { test } = require('node:test');
const { configClient, eventually, unique } = require('./support');

const GROUP = unique('GROUP');

/** Subscribes, and returns the growing list of contents heard. The SDK reports a missing config as null. */
async function listen(client, dataId) {
  const heard = [];
  client.subscribe({ dataId, group: GROUP }, (content) => heard.push(content));
  await eventually([null], () => heard);
  return heard;
}

test('publishes, replaces and removes', async (t) => {
  const [client, dataId] = [configClient(t), unique('app')];
  assert.equal(await client.getConfig(dataId, GROUP), null);
  for (const content of ['a: 1', 'a: 2']) {
    await client.publishSingle(dataId, GROUP, content, { type: 'yaml' });
    assert.equal(await client.getConfig(dataId, GROUP), content);
  }
  await client.remove(dataId, GROUP);
  assert.equal(await client.getConfig(dataId, GROUP), null);
});

test('returns content byte for byte', async (t) => {
  const dataId = unique('app');
  const contents = [' x=🦀 配置\r\ny=a+b%20&c="\\\t\r\n\n', 'key=0123456789abcdefghijk-🦀\r\n'.repeat(100_000)];
  for (const content of contents) {
    await configClient(t).publishSingle(dataId, GROUP, content);
    assert.ok((await configClient(t).getConfig(dataId, GROUP)) === content, 'the content changed');
  }
});

for (const [listening, publishing] of [['', ''], ['', 'public'], ['public', ''], ['staging', 'staging']]) {
  test(`a listener in "${listening}" hears a creation, change and deletion in "${publishing}"`, async (t) => {
    const [publisher, dataId] = [configClient(t, { namespace: publishing }), unique('app')];
    const heard = await listen(configClient(t, { namespace: listening }), dataId);
    await publisher.publishSingle(dataId, GROUP, 'v=1');
    await eventually([null, 'v=1'], () => heard);
    await publisher.publishSingle(dataId, GROUP, 'v=🦀\r\n');
    await eventually([null, 'v=1', 'v=🦀\r\n'], () => heard);
    await publisher.remove(dataId, GROUP);
    await eventually([null, 'v=1', 'v=🦀\r\n', null], () => heard);
  });
}

test('a burst of publishes ends on the last', async (t) => {
  const [publisher, dataId] = [configClient(t), unique('app')];
  const heard = await listen(configClient(t), dataId);
  for (let version = 1; version <= 50; version++) {
    await publisher.publishSingle(dataId, GROUP, String(version));
  }
  await eventually('50', () => heard.at(-1));
  assert.deepEqual(heard, heard.toSorted((a, b) => a - b));
});

test('namespaces are separate', async (t) => {
  const [own, dataId] = [configClient(t, { namespace: unique('team') }), unique('app')];
  await own.publishSingle(dataId, GROUP, 'own');
  assert.equal(await own.getConfig(dataId, GROUP), 'own');
  assert.equal(await configClient(t).getConfig(dataId, GROUP), null);
});

test('a refused publish changes nothing', async (t) => {
  const [client, dataId] = [configClient(t), unique('app')];
  await client.publishSingle(dataId, GROUP, 'a=1');
  // The SDK repeats a refused request until its time is up, and reports the last answer.
  const impatient = configClient(t, { requestTimeout: 3000 });
  await assert.rejects(impatient.publishSingle(dataId, GROUP, ''), { message: /Status: 400/, body: /content/ });
  assert.equal(await client.getConfig(dataId, GROUP), 'a=1');
});
