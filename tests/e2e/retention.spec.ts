import { expect, expectAccessible, test } from './support/test';

test('an admin sets a rule, holds retention, prunes, and finds it all in the audit log', async ({ page, deck }) => {
  await deck.enqueueOrders('orders', 3);
  await deck.json('purge', '--query', 'id:1,2', '--reason', 'Test orders', '--yes');
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  await page.goto(`${deck.url}/o/default/retention`);

  await press('Add rule');
  await page.getByRole('textbox', { name: 'Topics' }).fill('mail-*');
  await page.getByLabel('Keep for').fill('30 days');
  await press('Save');
  await expect(page.getByRole('row', { name: /mail-\*/ })).toContainText('30 d');

  await press('Change Overdue after');
  await page.getByRole('textbox', { name: 'Overdue after' }).fill('5m');
  await press('Save');
  await expect(page.getByRole('row', { name: /Overdue after/ })).toContainText('5 min');

  await press('Put on hold');
  await page.getByLabel('Reason').fill('Tracing a refund');
  await press('Start hold');
  await expect(page.getByText('put retention on hold: “Tracing a refund”')).toBeVisible();
  await press('End hold');
  await press('Let retention go on');

  await press('Prune now');
  await page.getByLabel('Older than').fill('0s');
  await press('Count what would go');
  await press('Delete 2 messages');
  await expect(page.getByText('Deleted 2 messages.')).toBeVisible();
  expect(await deck.sql('SELECT id FROM outdeck.messages')).toEqual([{ id: '3' }]);

  await page.goto(`${deck.url}/o/default/audit`);
  await expect(page.getByRole('cell', { name: 'retention.prune', exact: true })).toBeVisible();
  await page.getByRole('searchbox').fill('refund');
  await expect(page.getByRole('row')).toHaveText([/Who/, /retention\.hold.*Tracing a refund/]);
});
