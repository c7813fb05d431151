const assert = require('node:assert/strict');
const { after, before, test } = require('node:test');
const { startServer } = require('./server');
const { configPath, eventually, launchBrowser, listen, namingClient, openTab } = require('./support');

let browser, server;
before(async () => ([browser, server] = await Promise.all([launchBrowser(), startServer()])));
after(() => browser.close());

function flow(name, steps, options) {
  test(name, async (t) => {
    const tab = await openTab(browser, server, options);
    t.after(() => tab.page.context().close());
    await steps(tab, t);
    assert.deepEqual(tab.faults, []);
  });
}

async function listener(t, dataId, first) {
  const { heard, close } = listen(server, dataId);
  t.after(close);
  await eventually([first], () => heard);
  return heard;
}

/** Submits the dialog past the browser's own check of its fields, and waits until the server has asked again. */
async function insist(tab, button) {
  await tab.dialog.locator('form').evaluate((form) => (form.noValidate = true));
  await tab.press(button, tab.dialog);
  await tab.dialog.locator('form:not([novalidate])').waitFor();
}

flow('a first config is checked, reviewed and followed to its listener', async (tab, t) => {
  await tab.go('/');
  await tab.see('Authentication is off');
  await tab.see(`server-addr=${server.address}`);
  const heard = await listener(t, 'first.yaml', null);
  await tab.follow('Create the first config');
  await tab.page.getByLabel('Data ID').fill('first.yaml');
  await tab.editor.pressSequentially('pool:\nsize: [10');
  assert.equal(await tab.editor.inputValue(), 'pool:\n  size: [10');
  await tab.see(/Line \d+, column \d+/);

  await tab.press('Review and publish');
  await tab.see('This is not valid YAML', tab.dialog);
  await insist(tab, 'Publish');
  assert.equal(await server.content('first.yaml'), null);
  await tab.press('Cancel', tab.dialog);

  await tab.editor.fill('pool:\n  size: 10\n');
  await tab.page.keyboard.press('Control+s');
  await tab.dialog.getByLabel('Note').fill('<b>first</b>');
  await tab.conclude('Publish');
  await eventually([null, 'pool:\n  size: 10\n'], () => heard);
  await tab.see('Every listener is up to date');
  await tab.see('<b>first</b>');
});

flow('no byte changes but those that were typed', async (tab) => {
  const content = '\ufeff\na=1\r\nb=</textarea>\0🦀 \nc=3\rd=4\r\n\r\n';
  await server.publish('bytes.txt', content, { desc: 'two\nlines', schema: 'kept' });
  await tab.go(configPath('bytes.txt'));
  await tab.press('Review and publish');
  await tab.see('Nothing to publish', tab.dialog);
  await tab.press('Close', tab.dialog);

  await tab.editor.press('Control+Home');
  for (const key of ['ArrowDown', 'End', '0']) await tab.editor.press(key);
  await tab.press('Review and publish');
  await tab.dialog.waitFor();
  assert.deepEqual(await tab.dialog.locator('mark').allTextContents(), ['1', '10']);
  await tab.conclude('Publish');
  const saved = JSON.parse(await server.content('bytes.txt', { show: 'all' }));
  assert.deepEqual([saved.content, saved.desc, saved.schema], [content.replace('a=1', 'a=10'), 'two\nlines', 'kept']);
});

flow("another person's change is shown and merged, and a failed save keeps the text", async (tab) => {
  await server.publish('shared', 'a=1\nb=2\nc=3\n');
  await tab.go(configPath('shared'));
  await tab.editor.fill('a=mine\nb=2\nc=3\n');
  await tab.page.route('**/config/publish*', (route) => route.abort(), { times: 1 });
  await tab.press('Review and publish');
  await tab.see('The server did not answer');

  await tab.press('Review and publish');
  await tab.dialog.waitFor();
  await server.publish('shared', 'a=1\nb=2\nc=theirs\n', { desc: 'theirs too' });
  await tab.press('Publish', tab.dialog);
  await tab.see('Someone changed this config', tab.dialog);
  assert.equal(await server.content('shared'), 'a=1\nb=2\nc=theirs\n');
  await tab.press('Keep both changes', tab.dialog);
  assert.equal(await tab.page.getByLabel('Description').inputValue(), 'theirs too');
  await tab.press('Review and publish');
  await tab.dialog.waitFor();

  await server.publish('shared', 'a=again\nb=2\nc=theirs\n');
  await tab.press('Publish', tab.dialog);
  await tab.see('Someone changed this config', tab.dialog);
  assert.equal(await tab.button('Keep both changes', tab.dialog).count(), 0);
  await tab.press('Overwrite…', tab.dialog);
  await tab.conclude('Publish');
  assert.equal(await server.content('shared'), 'a=mine\nb=2\nc=theirs\n');
});

flow('history compares, rolls back and undeletes', async (tab, t) => {
  for (const value of ['one', 'two', 'three']) await server.publish('past', `value=${value}`);
  const heard = await listener(t, 'past', 'value=three');
  await tab.go(configPath('past', '/history'));
  await tab.leave(() => tab.row('Created').getByRole('radio').first().click());
  assert.deepEqual(await tab.page.locator('mark').allTextContents(), ['one', 'three']);
  await tab.press('Roll back', tab.row('Created'));
  await tab.conclude('Roll back');
  await eventually('value=one', () => heard.at(-1));

  await tab.press('Delete');
  await tab.conclude('Delete');
  await eventually(null, () => heard.at(-1));
  await tab.follow('Deleted');
  await tab.press('Undelete', tab.row('past'));
  await tab.conclude('Undelete');
  await eventually('value=one', () => heard.at(-1));
});

flow('a gray release reaches only its clients, until it is promoted', async (tab, t) => {
  await server.publish('trial', 'old');
  const heard = await listener(t, 'trial', 'old');
  const release = async (content, address) => {
    await tab.go(configPath('trial'));
    await tab.editor.fill(content);
    await tab.press('Review and publish');
    await tab.dialog.getByLabel('Gray: chosen addresses').check();
    await tab.dialog.getByLabel('IP addresses').fill(address);
    await tab.conclude('Publish');
    await tab.follow('Gray release (1)');
  };
  await release('for us', '127.0.0.1');
  await eventually(['old', 'for us'], () => heard);
  await tab.press('Stop');
  await tab.confirm('Stop');
  await eventually(['old', 'for us', 'old'], () => heard);

  await release('for others', '127.0.0.9');
  assert.equal(await server.content('trial'), 'old');
  await tab.press('Promote to all');
  await tab.conclude('Promote');
  await eventually(['old', 'for us', 'old', 'for others'], () => heard);
});

flow('configs are searched, exported, imported, compared, cloned and deleted', async (tab) => {
  await tab.go('/ui/namespaces');
  await tab.press('New namespace');
  await tab.dialog.getByLabel('Name', { exact: true }).fill('Staging');
  await tab.dialog.getByLabel('ID').fill('staging');
  await tab.confirm('Create');
  await tab.see('Staging');
  await server.publish('move-a', 'needle', { config_tags: 'blue', type: 'json' });
  await server.publish('move-b', 'hay');
  for (const search of ['content=needle', 'tag=blue', 'q=ve-a&group=DEFAULT']) {
    await tab.go(`/ui/configs?${search}`);
    assert.deepEqual(await tab.page.locator('.lead > a').allTextContents(), ['move-a']);
  }
  const archive = await tab.download('Export all found');

  await tab.go('/ui/configs?ns=staging');
  await tab.press('Import');
  await tab.dialog.getByLabel('A ZIP file').setInputFiles(archive);
  await tab.press('Preview', tab.dialog);
  await tab.see('Create 1', tab.dialog);
  await tab.see('Configs with a syntax error: 1', tab.dialog);
  await insist(tab, 'Import');
  assert.equal(await server.content('move-a', { tenant: 'staging' }), null);
  await tab.dialog.getByLabel('Publish anyway').check();
  await tab.confirm('Import');
  assert.equal(await server.content('move-a', { tenant: 'staging' }), 'needle');

  await tab.go('/ui/configs/compare?with=staging');
  assert.equal(await tab.row('move-a').count(), 0);
  await tab.page.getByLabel('Select move-b').check();
  await tab.press('Clone to staging');
  await tab.confirm('Clone');
  assert.equal(await server.content('move-b', { tenant: 'staging' }), 'hay');

  await tab.go('/ui/configs?ns=staging');
  await tab.page.getByLabel('Select all').check();
  await tab.press('Delete');
  await tab.see('Delete the selected configs (2)?', tab.dialog);
  await tab.confirm('Delete');
  await tab.see('No configs in this namespace');
});

flow('instances update live, and an operator overrides them', async (tab, t) => {
  const client = await namingClient(server);
  t.after(() => client.close());
  const register = (port) => client.registerInstance('orders', { ip: '127.0.0.1', port, metadata: { zone: '<i>east' } });
  const offered = async () => {
    const hosts = await client.getAllInstances('orders', 'DEFAULT_GROUP', '', false);
    return hosts.map((host) => `${host.port}*${host.weight}`).sort();
  };
  await register(9001);
  await tab.go('/ui/services');
  await tab.follow('orders');
  await tab.see('<i>east');
  await register(9002);
  const row = tab.row('127.0.0.1:9002');
  await tab.press('Edit', row);
  await tab.dialog.getByLabel('Weight').fill('3');
  await tab.confirm('Save');
  assert.deepEqual(await offered(), ['9001*1', '9002*3']);
  await tab.press('Take offline', row);
  await tab.see('Healthy instances left: 1', tab.dialog);
  await tab.confirm('Take offline');
  assert.deepEqual(await offered(), ['9001*1']);
  await tab.see('Override: offline, weight', row);
  await tab.press('Clear the override', row);
  await tab.confirm('Clear');
  assert.deepEqual(await offered(), ['9001*1', '9002*1']);
});

flow('a service made by hand gets a check, an instance and protection', async (tab) => {
  await tab.go('/ui/services');
  await tab.press('New service');
  await tab.dialog.getByLabel('Name').fill('database');
  await tab.conclude('Create');
  await tab.follow('Settings');
  await tab.press('Edit');
  await tab.dialog.getByLabel('Check').selectOption('none');
  await tab.confirm('Save');
  await tab.see('None: set by hand');
  await tab.page.getByLabel('Protect threshold').fill('0.5');
  await Promise.all([tab.page.waitForResponse((it) => it.request().method() === 'POST' && it.ok()), tab.press('Save')]);

  await tab.follow('Instances');
  await tab.press('Add a persistent instance');
  await tab.dialog.getByLabel('IP address').fill('127.0.0.1');
  await tab.dialog.getByLabel('Port').fill(server.address.split(':')[1]);
  await tab.dialog.getByLabel('Metadata').fill('{broken');
  await tab.press('Add', tab.dialog);
  await tab.see('must be a JSON object', tab.dialog);
  await tab.dialog.getByLabel('Metadata').fill('{"role": "primary"}');
  await tab.confirm('Add');
  await tab.press('Mark unhealthy');
  await tab.confirm('Mark unhealthy');
  await tab.see('Protection is active');
});

flow('a backup of an earlier time is downloaded, previewed and restored', async (tab) => {
  await server.publish('precious', 'kept');
  // The field counts whole seconds.
  const moment = Math.ceil(Date.now() / 1000) * 1000 + 1000;
  await eventually(true, () => Date.now() > moment + 50);
  await server.publish('precious', 'ruined');
  await tab.go('/ui/storage');
  const local = new Date(moment + 8 * 3600_000).toISOString().slice(0, 19).replace(/:00$/, '');
  await tab.page.getByLabel('As it was at').fill(local);
  await tab.page.getByLabel('Backup file').setInputFiles(await tab.download('Download'));
  await tab.press('Preview the restore');
  await tab.see('public/DEFAULT_GROUP/precious', tab.dialog);
  assert.equal(await server.content('precious'), 'ruined');
  await tab.confirm('Restore');
  assert.equal(await server.content('precious'), 'kept');
}, { timezoneId: 'Asia/Shanghai' });

flow('a megabyte is edited with only the visible lines painted', async (tab) => {
  const content = Array.from({ length: 20_000 }, (_, n) => `service.route.${n}.url=http://127.0.0.1/some/long/path/${n}\n`).join('');
  assert.ok(content.length > 1 << 20);
  await server.publish('large.properties', content, { type: 'properties' });
  await tab.go(configPath('large.properties'));
  await tab.editor.press('Control+End');
  await tab.page.keyboard.insertText('last=1');
  await tab.see('20001', tab.page.locator('.gutter'));
  assert.ok((await tab.page.locator('.paint > div').count()) < 60);
  await tab.page.keyboard.press('Control+s');
  await tab.conclude('Publish');
  assert.ok((await server.content('large.properties')) === `${content}last=1`);
});

flow('typing in a megabyte changes the right place, and can be undone', async (tab) => {
  const lines = Array.from({ length: 20_000 }, (_, n) => `route.${n}=http://127.0.0.1/some/rather/long/path/😀/${n}`);
  await server.publish('typed.properties', lines.join('\r\n'));
  await tab.go(configPath('typed.properties'));
  const { keyboard } = tab.page;
  const [whole, standIn] = [tab.editor.first(), tab.page.locator('.stand-in')];
  await whole.evaluate((area) => area.setSelectionRange(...Array(2).fill(area.value.indexOf('route.9000='))));
  await whole.focus();
  await keyboard.type('oops');
  await standIn.waitFor();
  await keyboard.press('Control+z');
  assert.ok((await whole.inputValue()) === lines.join('\n'));
  await keyboard.type('a=1\nb=22');
  for (const key of ['Backspace', 'Enter', 'ArrowDown', 'Tab']) await keyboard.press(key);
  await tab.see('9004:3', tab.page.locator('.caret'));
  await tab.see('9004', tab.page.locator('.gutter'));
  await tab.see('b=2', tab.page.locator('.paint'));
  await keyboard.press('Control+End');
  await keyboard.type('!');
  await tab.press('Review and publish');
  await tab.conclude('Publish');
  lines.splice(9000, 2, 'a=1', 'b=2', lines[9000], `  ${lines[9001]}`);
  assert.ok((await server.content('typed.properties')) === `${lines.join('\r\n')}!`);
});

flow('language, theme, keys and a narrow window', async (tab) => {
  await tab.go('/ui/configs');
  await tab.see('新建配置');
  await tab.leave(() => tab.press('English', tab.page));
  await tab.leave(() => tab.press('Dark mode', tab.page));
  assert.equal(await tab.page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), 'dark');
  for (const [key, title] of Object.entries({ o: 'Overview', m: 'Cluster', l: 'Clients', b: 'Storage', c: 'Configs', a: 'Audit trail' })) {
    await tab.leave(() => tab.page.keyboard.type(`g${key}`));
    assert.equal(await tab.page.title(), `${title} · Nacre`);
    assert.equal(await tab.page.evaluate(() => document.documentElement.scrollWidth), 390, title);
  }
  assert.ok(await tab.page.locator('.table').evaluate((table) => table.scrollWidth <= table.clientWidth));
  await tab.page.keyboard.press('/');
  assert.equal(await tab.page.evaluate(() => document.activeElement.name), 'target');
}, { locale: 'zh-CN', viewport: { width: 390, height: 800 } });

test('with authentication on, a user does only what a role grants', async (t) => {
  const guarded = await startServer({ NACRE_AUTH: 'on', NACRE_ADMIN_PASSWORD: 'tide-pool-7' });
  const tab = await openTab(browser, guarded);
  t.after(() => tab.page.context().close());
  for (const dataId of ['open', 'secret']) await guarded.publish(dataId, 'text');
  const logIn = async (user, password) => {
    await tab.page.getByLabel('User').fill(user);
    await tab.page.getByLabel('Password').fill(password);
    await tab.press('Log in');
  };
  await tab.go('/ui/users');
  await logIn('nacos', 'wrong');
  await tab.see('The user or the password is wrong');
  await tab.leave(() => logIn('nacos', 'tide-pool-7'));
  assert.equal(await tab.page.evaluate(() => document.cookie), '');

  await tab.press('New user');
  await tab.dialog.getByLabel('Name').fill('viewer');
  for (const name of ['Password', 'Password again']) await tab.dialog.getByLabel(name, { exact: true }).fill('sea-shell-9');
  await tab.confirm('Create');
  await tab.press('Add role', tab.row('viewer'));
  await tab.dialog.getByLabel('Role').fill('viewers');
  await tab.confirm('Save');
  await tab.follow('Roles and permissions');
  await tab.press('Grant', tab.row('viewers'));
  await tab.dialog.getByLabel('Data ID').fill('open');
  await tab.confirm('Grant');
  await tab.go('/ui/audit?access=true');
  await tab.see('public:*:*/open');

  await tab.page.locator('summary', { hasText: 'nacos' }).click();
  await tab.leave(() => tab.press('Log out', tab.page));
  await tab.go('/ui/configs');
  await tab.leave(() => logIn('viewer', 'sea-shell-9'));
  assert.deepEqual(await tab.page.locator('.lead > a').allTextContents(), ['open']);
  await tab.follow('open');
  await tab.see('You may read this config, but not change it');
  assert.equal((await tab.go(configPath('secret'))).status(), 403);
  assert.deepEqual(tab.faults, []);
});
