import { expect, expectAccessible, test } from './support/test';

test('an admin answers a question, observes a table, cuts over and detaches', async ({ page, deck }) => {
  await deck.sql(`CREATE TABLE "Outbox" (id serial PRIMARY KEY, topic text, payload jsonb, body jsonb,
    "createdAt" timestamptz DEFAULT now() - interval '5 min', "sentAt" timestamptz)`);
  await deck.sql(`INSERT INTO "Outbox" (topic, body, "sentAt")
    VALUES ('orders', '{"n": 1}', now()), ('orders', '{"n": 2}', NULL), ('orders', '{"n": 3}', NULL)`);
  await page.goto('/o/default/attach');
  await page.getByRole('combobox', { name: 'Attach a table' }).click();
  await page.getByRole('option', { name: 'public."Outbox"' }).click();

  await expect(page.getByText('The table leaves something open')).toBeVisible();
  await expect(page.getByRole('button', { name: 'Cut over…' })).toBeDisabled();
  await page.getByRole('combobox', { name: 'Payload', exact: true }).click();
  await page.getByRole('option', { name: 'body' }).click();
  await page.getByLabel('Queue', { exact: true }).fill('legacy');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('row', { name: /legacy orders.*"n": 2/ })).toBeVisible();
  await expectAccessible(page);

  await page.getByRole('button', { name: 'Observe' }).click();
  await expect(page.getByText('Observing', { exact: true })).toBeVisible();
  await expect(page.getByRole('group', { name: 'Overdue' })).toContainText('2');

  await page.getByRole('button', { name: 'Review and cut over' }).click();
  await page.getByRole('button', { name: 'Cut over…' }).click();
  const cutOver = page.getByRole('dialog').getByRole('button', { name: 'Cut over' });
  await expect(cutOver).toBeDisabled();
  await page.getByRole('checkbox').click();
  await cutOver.click();
  await expect(page.getByText('Relaying', { exact: true })).toBeVisible();
  await deck.startWorker();
  await expect.poll(async () => (await deck.jobs('legacy')).map((job) => job.data.n)).toEqual([2, 3]);

  await page.getByRole('button', { name: 'Detach' }).click();
  await page.getByRole('button', { name: 'Detach table' }).click();
  await expect(page.getByText('No table is attached')).toBeVisible();
});

test('without a marker the relays overlap, and a change of mapping does only what the page shows', async ({
  page,
  deck,
}) => {
  await deck.sql(`CREATE TABLE events (topic text, payload jsonb)`);
  const dialog = page.getByRole('dialog');
  const choose = async (field, option) => {
    await page.getByRole('combobox', { name: field, exact: true }).click();
    await page.getByRole('option', { name: option }).click();
  };
  await page.goto('/o/default/attach?table=public.events');

  const fixedTopic = page.getByLabel('Or one topic for all');
  await fixedTopic.fill('typed');
  await choose('Topic', 'topic text');
  await expect(fixedTopic).toHaveValue('');
  await expect(page.getByText('If a column gives it, set “Order”.')).toBeVisible();
  await expect(page.getByRole('main')).not.toContainText('--');

  await choose('Rows to send', 'Only new rows');
  await page.getByRole('button', { name: 'Cut over…' }).click();
  await dialog.getByRole('checkbox', { name: 'The old relay is still running' }).click();
  await dialog.getByRole('button', { name: 'Cut over' }).click();
  await expect(dialog).toContainText('Now stop the old relay');
  await deck.sql(`INSERT INTO events VALUES ('orders', '1')`);
  await dialog.getByRole('button', { name: 'Done' }).click();

  await page.getByRole('button', { name: 'Detach' }).click();
  await expect(dialog.getByRole('button', { name: 'Detach table' })).toBeDisabled();
  await dialog.getByRole('checkbox', { name: 'The old relay is running again' }).click();
  await dialog.getByRole('button', { name: 'Detach table' }).click();
  await expect(page.getByText('No table is attached')).toBeVisible();
  expect(await deck.jobs('orders')).toHaveLength(1);

  await deck.sql(`CREATE TABLE marked (id serial PRIMARY KEY, topic text, payload jsonb, sent_at timestamptz)`);
  await deck.sql(`INSERT INTO marked (topic, payload, sent_at) SELECT 'orders', '1', now() FROM generate_series(1, 3)`);
  await page.goto('/o/default/attach?table=public.marked');
  await page.getByRole('button', { name: 'Cut over…' }).click();
  await dialog.getByRole('checkbox', { name: 'The old relay has stopped' }).click();
  await dialog.getByRole('button', { name: 'Cut over' }).click();
  await expect(page.getByText('Relaying', { exact: true })).toBeVisible();
  await deck.sql('ALTER TABLE marked ADD delivered boolean NOT NULL DEFAULT false');
  await page.reload();

  await page.getByRole('button', { name: 'Change mapping' }).click();
  await page.getByLabel('Job options').fill('{"attempts": 7}');
  await page.getByRole('button', { name: 'Change mapping…' }).click();
  await dialog.getByRole('button', { name: 'Change mapping' }).click();
  await expect(page.getByRole('definition').filter({ hasText: '{"attempts":7}' })).toBeVisible();
  await expect(page.getByRole('definition').filter({ hasText: 'sent_at is null until sent' })).toBeVisible();

  await page.getByRole('button', { name: 'Change mapping' }).click();
  await choose('Sent marker', 'delivered');
  await expect(page.getByText('This change resends 3 rows already sent.')).toBeVisible();
  await page.getByRole('button', { name: 'Change mapping…' }).click();
  await expect(dialog.getByRole('checkbox', { name: 'resends 3 rows' })).not.toBeChecked();
  await expect(dialog.getByRole('button', { name: 'Change mapping' })).toBeDisabled();
});
