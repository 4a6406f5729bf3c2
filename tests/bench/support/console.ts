import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from '@playwright/test';
import getPort from 'get-port';
import { chromiumPath } from '../../../scripts/chromium.js';
import { quantile } from './measure';
import { CLI, until } from './rig';

const POLL_MS = 2_000;
/** What an open overview and an open list ask for at each poll. */
const TABS = [
  ['status', 'charts'],
  ['status', 'messages?q=state:pending'],
];

async function startWeb(db) {
  const port = await getPort({ host: '127.0.0.1' });
  const url = `http://127.0.0.1:${port}`;
  db.start([CLI, 'web'], { PORT: String(port) });
  await until(() => fetch(`${url}/healthz`).catch(() => false), 100);
  return url;
}

/** Makes the requests of open tabs. Their rendering is left out: browsers do not run on the relay's machine. */
export async function openTabs(db, count) {
  const url = await startWeb(db);
  const { token } = JSON.parse(
    (await db.outdeck('token', 'create', '--name', 'tabs', '--role', 'viewer', '--json')).stdout,
  );
  async function ask(path) {
    const response = await fetch(`${url}/api/v1/outboxes/default/${path}`, {
      headers: { authorization: `Bearer ${token}` },
    });
    const body = await response.text();
    if (!response.ok) throw new Error(`${path}: ${body}`);
  }
  for (let warmUp = 0; warmUp < 20; warmUp++) await Promise.all(TABS.flat().map(ask));

  let isOpen = true;
  const tabs = Array.from({ length: count }, async (_, tab) => {
    await sleep((tab / count) * POLL_MS);
    while (isOpen) await Promise.all([...TABS[tab % TABS.length].map(ask), sleep(POLL_MS)]);
  });
  return () => {
    isOpen = false;
    return Promise.all(tabs);
  };
}

/** Each page in a browser with an empty cache, until its data shows. */
export async function timeFirstLoad(db) {
  const url = await startWeb(db);
  const { link } = JSON.parse(
    (await db.outdeck('user', 'create', 'admin@example.com', '--role', 'admin', '--json')).stdout,
  );
  const browser = await chromium.launch({ executablePath: chromiumPath });
  try {
    const signIn = await browser.newPage();
    await signIn.goto(url + link.slice(link.indexOf('/sign-in')));
    await signIn.waitForURL(/\/o\/default/);
    const storageState = await signIn.context().storageState();
    await signIn.close();

    const results = [];
    for (const [name, path, shown] of [
      ['overview', '', '10,000'],
      ['messages', '/messages', 'key999'],
    ]) {
      const loads = [];
      for (let round = 0; round < 5; round++) {
        const page = await browser.newPage({ storageState });
        await page.goto(`${url}/o/default${path}`, { waitUntil: 'commit' });
        const ms = await (
          await page.waitForFunction(
            (text) => document.querySelector('main')?.textContent.includes(text) && performance.now(),
            shown,
          )
        ).jsonValue();
        const sizes = await page.evaluate(() =>
          performance
            .getEntriesByType('resource')
            .flatMap((entry) => (entry.name.endsWith('.js') ? entry.encodedBodySize : [])),
        );
        loads.push({ ms, kilobytes: sizes.reduce((sum, size) => sum + size, 0) / 1000 });
        await page.close();
      }
      const median = (figure) =>
        quantile(
          loads.map((load) => load[figure]),
          0.5,
        );
      results.push({ page: name, ms: median('ms'), kilobytes: median('kilobytes') });
    }
    return results;
  } finally {
    await browser.close();
  }
}
