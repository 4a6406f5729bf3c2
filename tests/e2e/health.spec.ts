import { join } from 'node:path';
import { runOutdeck } from './support/programs';
import { expect, expectAccessible, test } from './support/test';

test.use({
  settings: { OUTDECK_CONFIG: join(import.meta.dirname, 'support/two-outboxes.yml') },
  expectedErrors: /400.*queues\/pause/,
});

test('from the fleet to a Redis move, a pause, a limit and the metrics', async ({ page, deck }) => {
  await deck.enqueueOrders('orders', 2);
  await runOutdeck(['drain'], { ...deck.env, OUTDECK_PREFIX: 'before' });

  await page.goto('/');
  await expect(page.getByRole('row', { name: /billing/ })).toContainText('Postgres is down');
  await expect(page.getByRole('row', { name: /shop/ })).toContainText('another Redis');
  await expectAccessible(page);

  await page.goto('/o/shop/workers');
  await page.getByRole('button', { name: /Move to the other Redis/ }).click();
  await expect(page.getByRole('dialog')).toContainText('"before"');
  await page.getByRole('button', { name: 'Confirm the move' }).click();
  await expect(page.getByRole('dialog')).toBeHidden();
  deck.startWorker();
  await expect(page.getByRole('table', { name: 'Workers' })).toContainText('Alive');
  await expect(page.getByRole('table', { name: 'Redis losses' })).toContainText('Sent again');

  await page.goto('/o/shop/queues');
  const row = page.getByRole('row', { name: /orders/ });
  await row.getByRole('button', { name: 'Pause orders' }).click();
  await page.getByLabel('Reason').fill('Deploying');
  await page.getByLabel('Resume after').fill('soon');
  await page.getByRole('button', { name: 'Pause delivery' }).click();
  await expect(page.getByRole('dialog')).toContainText('Give a number and a unit');
  await page.getByLabel('Resume after').fill('2 Hours');
  await page.getByRole('button', { name: 'Pause delivery' }).click();
  await expect(row).toContainText(/Paused.*admin@example.com: Deploying · resumes in/);
  await deck.enqueueOrders('orders', 5);

  await row.getByRole('button', { name: 'More for orders' }).click();
  await page.getByRole('menuitem', { name: 'Set back-pressure' }).click();
  await page.getByLabel('Most waiting jobs').fill('4');
  await page.getByRole('button', { name: 'Save limit' }).click();
  await row.getByRole('button', { name: 'Resume orders' }).click();
  await expect(row).toContainText('At its limit');
  expect(await deck.jobs('orders')).toHaveLength(4);

  const { token } = await deck.json('token', 'create', '--name', 'prometheus', '--role', 'viewer');
  expect((await fetch(`${deck.url}/metrics`)).status).toBe(401);
  const metrics = await fetch(`${deck.url}/metrics`, { headers: { authorization: `Bearer ${token}` } });
  expect(await metrics.text()).toContain('outdeck_postgres_up{outbox="billing"} 0');
});
