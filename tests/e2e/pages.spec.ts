import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { listing, rows, searchBox } from './support/console';
import { expect, expectAccessible, test } from './support/test';

/** Read from the tree, so that a new page is checked without being listed. The demo's page has its own test. */
const paths = readdirSync(join(import.meta.dirname, '../../app/(console)'), { recursive: true })
  .filter((file) => file.endsWith('page.tsx') && !file.includes('demo'))
  .map((file) => join('/', dirname(file)).replace('[outbox]', 'default'));

async function visit(page, path) {
  await page.goto(path);
  await expect(page.getByRole('heading', { level: 1 })).toBeVisible();
  await expect(page.getByRole('status', { name: 'Loading' })).toHaveCount(0);
  await expect(page.getByText('This could not be loaded')).toHaveCount(0);
}

async function expectToFitAPhone(page) {
  const desktop = page.viewportSize();
  await page.setViewportSize({ width: 375, height: 700 });
  await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth), page.url()).toBe(375);
  await page.setViewportSize(desktop);
}

test('every page is accessible in both themes, fits a phone and logs no error', async ({ page, deck }) => {
  test.slow();
  await deck.json('route', 'set', 'order-*', 'fulfilment', 'emails');
  await deck.enqueueOrders('order-placed', 3);
  await deck.enqueueOrders('invoice:issued', 2);
  await deck.json('drain');
  await deck.json('purge', '--query', 'state:stuck key:1', '--reason', 'A test order', '--yes');
  deck.startWorker();

  for (const path of [...paths, listing('state:stuck')]) {
    await visit(page, path);
    await expectAccessible(page);
    await expectToFitAPhone(page);
  }
});

test.describe('the shell', () => {
  // One outbox has no database, and a poll may be under way at the moment of signing out.
  test.use({
    settings: { OUTDECK_CONFIG: join(import.meta.dirname, 'support/two-outboxes.yml') },
    expectedErrors: /status of (401|503)/,
  });

  test('has keys, a time zone, charts that list a period, a switcher and a phone menu', async ({ page, deck }) => {
    await visit(page, '/o/shop');
    await expect(page.getByRole('complementary').getByTitle('Environment: production')).toBeVisible();
    await expect(page.getByRole('link', { name: 'Demo' })).toHaveCount(0);
    await page.keyboard.press('Shift+?');
    await expect(page.getByRole('dialog', { name: 'Keyboard shortcuts' })).toBeVisible();
    await page.keyboard.press('Escape');
    await expect(page.getByRole('dialog')).toBeHidden();

    await test.step('dragging across a chart lists its period', async () => {
      await deck.enqueue('order-placed', { orderId: 1 });
      await deck.sql(`UPDATE outdeck.messages SET created_at = created_at - interval '7 min'`);
      await deck.enqueue('order-placed', { orderId: 2 });
      const chart = page.getByRole('figure', { name: 'Lag' });
      const { width } = await chart.boundingBox();
      await chart.hover({ position: { x: width * 0.3, y: 100 } });
      await expect(chart.getByText('Highest')).toHaveCount(2);
      await page.mouse.down();
      await chart.hover({ position: { x: width * 0.8, y: 100 } });
      await page.mouse.up();
      await expect(searchBox(page)).toHaveValue(/^after:\S+Z before:\S+Z$/);
      await expect(rows(page)).toHaveText([/"orderId":1/]);
    });

    await test.step('times follow the chosen zone, also after a reload', async () => {
      const time = rows(page).locator('time').filter({ visible: true });
      const utcClock = (await time.getAttribute('datetime')).slice(11, 19);
      await expect(time).not.toContainText(utcClock);
      await page.getByTitle('Account').click();
      await page.getByRole('menuitemradio', { name: 'UTC' }).click();
      await page.reload();
      await expect(time).toContainText(utcClock);
    });

    await test.step('the switcher keeps the page, and an outbox that is down says so', async () => {
      await page.getByTitle('Switch outbox').filter({ visible: true }).click();
      await page.getByRole('menuitemradio', { name: 'billing staging' }).click();
      await expect(page).toHaveURL('/o/billing/messages');
      await expect(page.getByRole('main').getByRole('alert')).toContainText(/Postgres|database/);
      await page.goBack();
      await expect(rows(page)).toHaveCount(1);
    });

    await page.keyboard.type('gq');
    await expect(page.getByRole('heading', { name: 'Queues', level: 1 })).toBeVisible();

    await page.setViewportSize({ width: 375, height: 700 });
    await page.getByRole('button', { name: 'Menu' }).click();
    await page.getByRole('link', { name: 'Workers' }).click();
    await expect(page.getByRole('heading', { name: 'Workers', level: 1 })).toBeVisible();
    await page.getByRole('button', { name: 'Menu' }).click();
    await page.getByRole('dialog').getByTitle('Account').click();
    await page.getByRole('menuitem', { name: 'Sign out' }).click();
    await expect(page).toHaveURL(/\/sign-in/);
    expect((await page.request.get('/api/v1/outboxes/shop/status')).status()).toBe(401);
    await expect(await page.request.get('/favicon.ico')).toBeOK();
  });
});
