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

test.describe('with a colleague at the command line', () => {
  // The changes that are refused on purpose.
  test.use({ expectedErrors: /status of (400|409)/ });

  test('forms take values as typed, ask before they take anything away, and overwrite nobody', async ({
    page,
    deck,
  }) => {
    const press = (name) => page.getByRole('button', { name, exact: true }).click();
    const fill = (name, text) => page.getByRole('textbox', { name, exact: true }).fill(text);
    const dialog = page.getByRole('dialog');
    await deck.enqueueOrders('orders', 3);

    await test.step('a route', async () => {
      await page.goto('/o/default/routes');
      await press('Add route');
      await fill('Topic pattern', 'ord*');
      await fill('Queues', 'shipping email');
      await fill('First delay', '1m30s');
      await fill('Size limit', 'huge');
      await press('Save route');
      await expect(dialog).toContainText('Size limit: "huge" is not a size');
      await page.mouse.click(5, 5);
      await fill('Size limit', '8 MiB');
      await press('Save route');
      await expect(dialog).toContainText('would take orders from its own queue');
      await expect(page.getByRole('button', { name: 'Save route' })).toBeDisabled();
      await expect(page.getByRole('button', { name: 'Keep sending there too' })).toBeInViewport({ ratio: 1 });
      await expectAccessible(page);
      await press('Keep sending there too');
      await expect(page.getByRole('row', { name: /ord\*/ })).toContainText(/emailshipping.*1 min 30 s.*8 MiB/);
      await expect(page.getByRole('row', { name: /^orders orders/ })).toBeVisible();

      await press('Edit ord*');
      await deck.sql(`UPDATE outdeck.routes SET max_bytes = 100 WHERE pattern = 'ord*'`);
      await press('Save route');
      await expect(dialog).toContainText('The route ord* was changed meanwhile');
    });

    await test.step('a pause', async () => {
      await page.goto('/o/default/queues');
      await press('Pause orders');
      await fill('Reason', '   ');
      await fill('Resume after', '0d');
      await press('Pause delivery');
      await expect(dialog).toContainText('Reason cannot be blank. Duration must be longer than zero.');
      await fill('Reason', 'Deploying');
      await fill('Resume after', '5m');
      await deck.json('pause', 'orders', '--for', '119m', '--reason', 'The carrier is down. '.repeat(20));
      await press('Pause delivery');
      await expect(dialog).toContainText(/Meanwhile .* paused orders \(The carrier/);
      await press('Cancel');
      await expect(page.getByText(/resumes in 1 h 5\d min/)).toBeInViewport({ ratio: 1 });
      await press('More for orders');
      await page.getByRole('menuitem', { name: 'Resume delivery' }).click();
      await fill('Reason', 'It is back');
      await press('Resume delivery');
      await expect(page.getByText('Delivery to orders is resumed.')).toBeVisible();
      expect(await deck.sql(`SELECT action FROM outdeck.audit WHERE reason = 'It is back'`)).toEqual([
        { action: 'queue.resume' },
      ]);
    });

    const discard = (id) =>
      deck.sql(`WITH moved AS (DELETE FROM outdeck.ready WHERE id = ${id} RETURNING id, queue, position)
        INSERT INTO outdeck.held (id, queue, position, hold) SELECT *, 'discarded' FROM moved`);

    await test.step('a retention rule', async () => {
      await discard(1);
      await page.goto('/o/default/retention');
      await press('Add rule');
      await fill('Topics', 'ord*');
      await fill('Keep for', '6 months');
      await press('Save');
      await expect(page.getByRole('row', { name: /ord\*/ })).toContainText('182 d');
      await press('Add rule');
      await fill('Topics', 'ord*');
      await expect(dialog).toContainText('This pattern has a rule');
      await fill('Topics', 'orders');
      await fill('Keep for', '0s');
      await press('Save');
      await expect(dialog).toContainText(/the rule ord\* keeps for 182 d.*would delete 1 message/);
      await press('Cancel');
    });

    await test.step('a prune', async () => {
      await press('Prune now');
      await fill('Older than', '0s');
      await page.keyboard.press('Enter');
      await expect(dialog).toContainText('1 message would be deleted');
      await page.keyboard.press('Enter');
      await discard(2);
      expect(await deck.sql('SELECT FROM outdeck.messages')).toHaveLength(3);
      await press('Delete 1 message');
      await expect(page.getByText('Deleted 1 message.')).toBeVisible();
      expect(await deck.sql('SELECT id FROM outdeck.messages ORDER BY id')).toEqual([{ id: '2' }, { id: '3' }]);
    });
  });
});
