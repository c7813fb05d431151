// Photographs every page and the main dialogs, in both languages, on a server with example data.
// The assets are read from the source folder, so a change to the styles needs no new binary.

const { basename, join } = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { startServer } = require('./server');
const { configPath, launchBrowser, listen, namingClient, openTab } = require('./support');

const ASSETS = join(__dirname, '../../src/api/console/assets');
const PASSWORD = 'tide-pool-7';
const SERVICE = 'group=DEFAULT_GROUP&service=orders';
const ORDERS = { type: 'yaml', desc: 'Order service', config_tags: 'core,database' };
const VIEWS = {
  en: {},
  zh: { locale: 'zh-CN', colorScheme: 'dark' },
  narrow: { viewport: { width: 400, height: 800 } },
};

const orders = (size, timeout) => `# Order service
server:
  port: 8080
spring:
  datasource:
    url: "jdbc:mysql://\${DB_HOST}:3306/orders"
    hikari:
      maximum-pool-size: ${size}
      connection-timeout: ${timeout}
orders:
  checkout:
    enabled: true
    currencies: [CNY, EUR, USD]
  retry:
    attempts: 3
    backoff: 250ms
`;

async function fill(server) {
  for (const [id, name] of [['staging', 'Staging'], ['prod', 'Production']]) {
    await server.call('POST', '/v1/console/namespaces', { customNamespaceId: id, namespaceName: name, namespaceDesc: `${name} workloads` });
  }
  await server.publish('orders.yaml', orders(10, 5000), ORDERS);
  await server.publish('orders.yaml', orders(5, 5000), { ...ORDERS, tenant: 'staging' });
  await server.publish('gateway-routes.json', '{"routes": []}', { type: 'json', desc: 'Routes of the edge gateway', config_tags: 'edge' });
  await server.publish('logback.xml', '<configuration/>', { type: 'xml', group: 'PLATFORM' });
  await server.publish('features.properties', 'new.checkout=false', { type: 'properties', desc: 'Feature switches' });
  await server.publish('features.properties', 'new.checkout=true', { type: 'properties', betaIps: '127.0.0.7,127.0.0.8' });
  await server.publish('legacy.txt', 'unused');
  await server.call('DELETE', '/v1/cs/configs', { dataId: 'legacy.txt', group: 'DEFAULT_GROUP' });
  await server.publish('orders.yaml', orders(20, 5000), { ...ORDERS, note: 'More connections for the sale' });
  for (let count = 0; count < 3; count += 1) listen(server, 'orders.yaml');

  const client = await namingClient(server);
  for (const [index, service] of ['orders', 'orders', 'orders', 'orders', 'payments', 'payments', 'gateway'].entries()) {
    const instance = { ip: `127.0.0.${11 + index}`, port: 8080, clusterName: index % 2 ? 'west' : 'east', metadata: { version: '2.4.1' } };
    await client.registerInstance(service, instance);
  }
  client.subscribe('orders', () => {});
  await server.call('PATCH', '/v1/ns/instance', { serviceName: 'orders', ip: '127.0.0.13', port: 8080, enabled: false });
  for (const port of [server.address.split(':')[1], 1]) {
    await server.call('POST', '/v1/ns/instance', { serviceName: 'mysql', ip: '127.0.0.1', port, ephemeral: false });
  }
  await server.call('POST', '/v1/auth/users', { username: 'orders-app', password: PASSWORD });
  await server.call('POST', '/v1/auth/roles', { username: 'orders-app', role: 'orders' });
  await server.call('POST', '/v1/auth/permissions', { role: 'orders', resource: 'prod:*:config/orders*', action: 'r' });
}

const PAGES = {
  configs: '/ui/configs',
  deleted: '/ui/configs?deleted=true',
  compare: '/ui/configs/compare?with=staging',
  new: '/ui/config/new',
  listeners: configPath('orders.yaml', '/listeners'),
  history: configPath('orders.yaml', '/history'),
  gray: configPath('features.properties', '/gray'),
  'compare-one': `${configPath('orders.yaml', '/compare')}&with=staging`,
  services: '/ui/services',
  instances: `/ui/service?${SERVICE}`,
  persistent: '/ui/service?service=mysql',
  subscribers: `/ui/service/subscribers?${SERVICE}`,
  settings: `/ui/service/settings?${SERVICE}`,
  ...Object.fromEntries(['namespaces', 'users', 'roles', 'audit', 'clients', 'cluster', 'storage'].map((it) => [it, `/ui/${it}`])),
  overview: '/',
  editor: configPath('orders.yaml'),
};

async function photograph(browser, server, blank, folder, view) {
  const tab = await openTab(browser, server, VIEWS[view]);
  const { page } = tab;
  const shoot = (name) => page.screenshot({ path: join(folder, `${view}-${name}.png`) });
  await page.route('**/assets/**', (route) => route.fulfill({ path: join(ASSETS, basename(route.request().url())) }));
  await page.goto(blank.url);
  await shoot('first-steps');
  await tab.go('/');
  await shoot('login');
  await page.locator('[name=username]').fill('nacos');
  await page.locator('[name=password]').fill(PASSWORD);
  await tab.leave(() => page.keyboard.press('Enter'));
  for (const [name, path] of Object.entries(PAGES)) {
    await tab.go(path);
    await shoot(name);
  }
  const review = async (name, content) => {
    await tab.editor.fill(content);
    await page.keyboard.press('Control+s');
    await tab.dialog.waitFor();
    await shoot(name);
    await page.keyboard.press('Escape');
  };
  await review('review', orders(40, 3000));
  await review('syntax', orders('[40', 5000));
  await server.publish('orders.yaml', `${orders(20, 5000)}    jitter: 50ms\n`, { ...ORDERS, note: 'Add jitter' });
  await review('conflict', orders(40, 5000));
  await server.publish('orders.yaml', orders(20, 5000), { ...ORDERS, note: 'No jitter after all' });
  if (tab.faults.length > 0) throw new Error(tab.faults.join('\n'));
  await page.context().close();
}

async function main([folder]) {
  const guarded = { NACRE_AUTH: 'on', NACRE_ADMIN_PASSWORD: PASSWORD };
  const [browser, server, blank] = await Promise.all([launchBrowser(), startServer(guarded), startServer()]);
  await fill(server);
  // For the first health checks and the first point of the charts.
  await sleep(5000);
  for (const view of process.env.VIEWS?.split(',') ?? Object.keys(VIEWS)) await photograph(browser, server, blank, folder, view);
  await browser.close();
  process.exit();
}

main(process.argv.slice(2));
