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
