import pg from 'pg';
import { runOutdeck } from './support/programs';
import { expect, test } from './support/test';

test('the overview keeps a queue’s findings in view, takes a drag past the edge, and says when it is stale', async ({
  page,
  deck,
}) => {
  await deck.sql(
    `INSERT INTO outdeck.queues (name, paused_until) SELECT 'q' || n, 'infinity' FROM generate_series(1, 8) n`,
  );
  for (const n of [1, 2, 3, 4, 5, 6]) await deck.enqueue(`bad:${n}`);
  await deck.enqueue('orders');
  await runOutdeck(['drain'], deck.env, { reject: false });
  await deck.sql(`INSERT INTO outdeck.incidents (queue, messages, resent) VALUES ('orders', 1, true)`);
  await page.clock.install();
  const findings = page.getByRole('region', { name: 'Findings' });
  const stale = page.getByText('This is out of date.');
  const warningsAfterPoll = () => page.clock.fastForward(2_000).then(() => stale.count());
  const turnsStale = () => expect.poll(warningsAfterPoll, { intervals: [50] }).toBe(1);

  await test.step('a condensed finding leads to the messages of all its queues', async () => {
    await page.goto('/o/default');
    await findings.getByRole('link', { name: /gave up.*5 others/ }).click();
    await expect(page).toHaveURL(/messages\?q=cause(:|%3A)failed$/);
  });

  await test.step('a queue’s own finding is neither condensed nor folded away', async () => {
    await page.goto('/o/default?queue=q8');
    await expect(findings.getByText('q8 was paused.', { exact: true })).toBeVisible();
    await expect(findings.getByRole('button', { name: /more finding/ })).toBeVisible();
  });

  await test.step('with Postgres not answering, it says so once', async () => {
    const locker = new pg.Client(deck.env.DATABASE_URL);
    await locker.connect();
    try {
      await locker.query('BEGIN; LOCK outdeck.audit');
      await turnsStale();
    } finally {
      await locker.end();
    }
    await expect(stale).toBeHidden();
  });

  await test.step('a drag that ends past the edge lists up to now', async () => {
    const openedAt = Date.now();
    await page.goto('/o/default');
    const chart = page.getByRole('figure', { name: 'Lag' });
    await chart.getByRole('application').hover();
    const { x, y, width } = await chart.boundingBox();
    await page.mouse.down();
    await page.mouse.move(x + width + 200, y - 50, { steps: 3 });
    await page.mouse.up();
    await expect(page).toHaveURL(/q=after.*before/);
    const [from, to] = new URL(page.url()).searchParams
      .get('q')
      .match(/\d{4}\S+Z/g)
      .map(Date.parse);
    expect(from).toBeLessThan(openedAt - 5 * 60_000);
    expect(to).toBeGreaterThan(openedAt);
    await expect(page.getByRole('row', { name: /orders/ })).toBeVisible();
  });

  await test.step('the queues page finds a queue beyond those that it lists', async () => {
    await deck.sql(
      `INSERT INTO outdeck.queues (name, max_depth) SELECT 'tenant-' || n, 5 FROM generate_series(100, 399) n`,
    );
    await page.goto('/o/default/queues');
    await expect(page.getByText('These are the first 200 of 315.')).toBeVisible();
    await page.getByLabel('Filter by name').fill('TENANT-399');
    await expect(page.getByRole('row', { name: /tenant-/ })).toHaveText([/tenant-399/]);
    await deck.sql(`DELETE FROM outdeck.queues WHERE name LIKE 'tenant-%'`);
  });

  await test.step('other live pages say so too when requests hang, and recover though those never end', async () => {
    for (const name of ['queues', 'workers', 'messages', 'runs']) {
      await page.goto(`/o/default/${name}`);
      await expect(page.getByRole('heading', { level: 1 })).toBeVisible();
      await expect(page.getByRole('status', { name: 'Loading' })).toHaveCount(0);
      await page.route('**/api/rpc/**', () => {});
      await turnsStale();
      await page.route('**/api/rpc/**', (route) => route.continue());
      await page.clock.fastForward(20_000);
      await expect(stale).toBeHidden();
      await page.unrouteAll({ behavior: 'ignoreErrors' });
    }
  });
});
