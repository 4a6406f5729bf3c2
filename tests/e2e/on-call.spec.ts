import { UnrecoverableError } from 'bullmq';
import { drawer, figure, findings, listing, MESSAGES, rows, search, searchBox, tab } from './support/console';
import { expect, expectAccessible, test } from './support/test';

test.use({ role: 'operator' });

test('fix a stuck backlog', async ({ page, deck }) => {
  let mailServerIsUp = false;
  const mailed = [];
  deck.consume('emails', async ({ data }) => {
    if (!mailServerIsUp) throw new UnrecoverableError(`Could not mail order ${data.orderId}: connection refused`);
    mailed.push(data.orderId);
  });
  await deck.enqueueOrders('emails', 120);
  deck.startWorker();

  await page.goto('/o/default');
  await expect(figure(page, 'Stuck')).toHaveText(/^Stuck120/);
  await findings(page).getByRole('listitem').filter({ hasText: 'connection refused' }).getByRole('link').click();
  const group = page.getByRole('table', { name: 'Groups' }).locator('tbody tr');
  await expect(group).toHaveText([/^120.*emails.*connection refused/]);

  await expect(page.getByRole('button', { name: 'Retry all…' })).toBeVisible();

  mailServerIsUp = true;
  await group.getByRole('button', { name: /^Retry/ }).click();
  await expect(page.getByRole('dialog')).toContainText('120 messages will be retried.');
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Retry 120 messages' }).dblclick();
  await expect(page.getByText('120 messages were retried.')).toBeVisible();
  await expect.poll(() => mailed).toEqual(Array.from({ length: 120 }, (_, index) => index + 1));

  await page.goto('/o/default');
  await expect(findings(page)).toHaveText('Nothing needs attention.');
  expect(mailed).toHaveLength(120);
});

test('trace one order id', async ({ page, deck }) => {
  await deck.json('route', 'set', 'order-*', 'fulfilment', 'emails');
  await deck.enqueueOrders('order-placed', 100);
  await deck.enqueue('order-shipped', '{"orderId":93,"total":1.10,"parcel":9007199254740993}', '93');
  deck.consume('fulfilment', async () => {});
  deck.startWorker();

  await page.goto('/o/default');
  await expect(figure(page, 'Sent')).toHaveText(/^Sent202/);
  await page.keyboard.press('ControlOrMeta+k');
  await page.getByRole('combobox', { name: 'Command or search' }).fill('payload.orderId:93');
  await page.keyboard.press('Enter');
  await expect(rows(page)).toHaveText([/order-shipped/, /order-shipped/, /order-placed/, /order-placed/]);

  await rows(page).filter({ hasText: 'order-shipped' }).filter({ hasText: 'fulfilment' }).click();
  await expect(drawer(page).getByRole('list', { name: 'Timeline' })).toContainText(/Committed.*Queued.*Completed/);
  await expect(drawer(page)).toContainText('"total": 1.10,');
  await expect(drawer(page)).toContainText('"parcel": 9007199254740993');
  await expect(drawer(page).getByRole('list', { name: 'This key, in order' })).toContainText(
    /order-placed.*order-shipped/,
  );
  await expectAccessible(page);

  await drawer(page).getByRole('list', { name: 'This event elsewhere' }).getByText('emails').click();
  await expect(drawer(page)).toContainText('Job nowwaiting');
  await page.reload();
  await expect(drawer(page)).toContainText('Queueemails');
});

test('replay an hour of one topic to one queue after a consumer bug', async ({ page, deck }) => {
  await deck.json('route', 'set', 'order-*', 'ledger', 'emails');
  await deck.enqueue('order-placed', { orderId: 0 });
  await deck.sql(`UPDATE outdeck.messages SET created_at = created_at - interval '2 h'`);
  await deck.enqueueOrders('order-placed', 30);
  await deck.enqueueOrders('order-shipped', 5);
  const booked = [];
  deck.consume('ledger', async (job) => booked.push(job));
  deck.startWorker();
  await expect.poll(() => booked.length).toBe(36);
  await expect.poll(async () => (await deck.json('status')).sent).toBe(72);
  booked.length = 0;

  await page.goto(MESSAGES);
  await search(page, 'topic:order-placed');
  await tab(page, 'sent').click();
  await page.getByRole('button', { name: 'Any time' }).click();
  await page.getByRole('menuitemradio', { name: 'Last hour' }).click();
  await expect(searchBox(page)).toHaveValue('topic:order-placed state:sent after:1h');
  await page.getByRole('button', { name: 'Replay all' }).click();

  const dialog = page.getByRole('dialog');
  await expect(dialog).toContainText('60 messages will be replayed.');
  await expect(dialog).toContainText('Retention reaches back to');
  await dialog.getByRole('combobox', { name: 'To' }).click();
  await page.getByRole('option', { name: 'ledger' }).click();
  await dialog.getByRole('combobox', { name: 'Mode' }).click();
  await page.getByRole('option', { name: 'Reprocess' }).click();
  await dialog.getByLabel('Canary').fill('3');
  await expectAccessible(page);
  await dialog.getByRole('button', { name: 'Replay 30 messages' }).click();

  await expect(dialog).toContainText('A canary of 3 messages was replayed');
  await expect.poll(() => booked.length).toBe(3);
  await dialog.getByRole('button', { name: 'Replay the other 27' }).click();
  await expect(dialog).toContainText(/30 .*were replayed/);
  await expect
    .poll(() => booked.map(({ name, data, opts }) => [name, data.orderId, Boolean(opts.outdeck.reprocess)]))
    .toEqual(Array.from({ length: 30 }, (_, index) => ['order-placed', index + 1, true]));
  expect(await deck.jobs('emails')).toHaveLength(36);

  await page.goto(listing('queue:ledger key:7 topic:order-placed'));
  await expect(rows(page)).toHaveCount(2);
});
