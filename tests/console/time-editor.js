// Times a keystroke in the editor with 1 MB of text, in CPU time of the page's thread.

const { configPath, launchBrowser, openTab } = require('./support');

const BYTES = 1 << 20;
const KEYS = 20;

function fill(piece) {
  let text = '';
  for (let n = 0; text.length < BYTES; n += 1) text += piece(n);
  return text;
}

const TEXTS = {
  'short lines': ['lines.yaml', fill((n) => `service-${n}:\n  url: http://host-${n}:8080\n`)],
  'one line': ['line.json', `[${fill((n) => `{"id": ${n}, "on": true}, `)}0]`],
};

/** Gives the slowest figure for the console's own script, in ms. */
async function timeEditor(server) {
  const browser = await launchBrowser();
  const { page, go, editor } = await openTab(browser, server);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  const spent = async () => {
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
    const { metrics } = await devtools.send('Performance.getMetrics');
    return ['ScriptDuration', 'TaskDuration'].map((name) => metrics.find((it) => it.name === name).value * 1000);
  };
  let slowest = 0;
  console.log(`A keystroke in 1 MiB: the console's script, and all work of the page's thread; the mean of ${KEYS}`);
  for (const [shape, [dataId, text]] of Object.entries(TEXTS)) {
    await server.publish(dataId, text, { type: dataId.split('.')[1] });
    await go(configPath(dataId));
    for (const [place, share] of Object.entries({ start: 0, middle: 0.5, end: 1 })) {
      await editor.first().press('Escape');
      await editor.evaluate((area, at) => area.setSelectionRange(at, at), Math.floor(text.length * share));
      await page.keyboard.press('1');
      const before = await spent();
      let after;
      for (let key = 0; key < KEYS; key += 1) {
        await page.keyboard.press('1');
        after = await spent();
      }
      const [script, all] = after.map((ms, index) => (ms - before[index]) / KEYS);
      console.log(`${script.toFixed(1).padStart(8)} ms ${all.toFixed(1).padStart(6)} ms  ${shape}, at the ${place}`);
      slowest = Math.max(slowest, script);
    }
  }
  await browser.close();
  return slowest;
}

module.exports = { timeEditor };
