import { listing, rows, toast } from './support/console';
import { expect, expectAccessible, test } from './support/test';

// The route with a bad queue name is refused on purpose.
test.use({ expectedErrors: /status of 400/ });

test('an admin adds a route, tries it, and sees a replay through from its canary', async ({ page, deck }) => {
  await page.goto('/o/default/routes');
  await page.getByLabel('Topic', { exact: true }).fill('invoice:issued');
  const targets = page.getByRole('list', { name: 'Queues for this topic' });
  await expect(targets).toContainText('It would be stuck');

  await page.getByRole('button', { name: 'Add route' }).click();
  await page.getByLabel('Topic pattern').fill(' invoice:* ');
  await page.getByLabel('Queues', { exact: true }).fill('bad:name');
  await page.getByRole('button', { name: 'Save route' }).click();
  await expect(page.getByRole('dialog')).toContainText('contains a colon');
  await page.getByLabel('Queues', { exact: true }).fill('invoices, ledger\n');
  await page.getByLabel('Attempts').fill('5');
  await page.getByRole('button', { name: 'Save route' }).click();
  await expect(page.getByRole('row', { name: /invoice:\*/ })).toContainText('5 attempts');
  await expect(targets.getByRole('listitem')).toHaveText([/^invoices by the route/, /^ledger by the route/]);

  await deck.enqueueOrders('invoice:issued', 6);
  await deck.json('drain');
  await page.getByRole('button', { name: 'Delete invoice:*' }).click();
  await page.getByRole('button', { name: 'Delete route' }).click();
  await expect(page.getByText('No routes')).toBeVisible();

  await deck.json('replay', '--query', 'queue:ledger', '--canary', '2', '--yes');
  await page.goto('/o/default/runs');
  await page.getByRole('button', { name: 'replay 1' }).click();
  const drawer = page.getByRole('dialog', { name: 'Run 1: replay' });
  await expect(drawer).toContainText('A canary of 2 messages was replayed');
  await expectAccessible(page);
  await drawer.getByRole('button', { name: 'Replay the other 4' }).click();
  await expect(drawer).toContainText('6 messages were replayed.');

  const purge = await deck.json('purge', '--query', 'state:pending', '--yes');
  await page.goto(`/o/default/runs?run=${purge.id}`);
  await page.getByRole('button', { name: 'Undo purge' }).click();
  await expect(page.getByText('6 messages were restored.')).toBeVisible();
  expect(await deck.json('drain')).toMatchObject({ sent: 6 });
});

test('an admin routes a topic from its stuck message, and retries it', async ({ page, deck }) => {
  await deck.enqueueOrders('invoice:issued', 2);
  await deck.json('drain');

  await page.goto(listing('stuck'));
  await expect(page.getByText('Did you mean state:stuck?')).toBeVisible();
  await page.goto(`${listing('state:stuck')}&message=1`);
  await page.getByRole('link', { name: 'Route its topic' }).click();
  await expect(page.getByLabel('Topic pattern')).toHaveValue('invoice:issued');
  await page.getByRole('textbox', { name: 'Queues' }).fill('invoices');
  await page.getByLabel('Reason').fill('Billing has its own queue');
  await page.getByRole('button', { name: 'Save route' }).click();
  await page.getByRole('button', { name: 'Retry all…' }).click();
  await expect(page.getByRole('button', { name: 'Retry 2 messages' })).toBeVisible();
  await page.getByLabel('Reason').fill('They have a route now');
  await page.getByRole('button', { name: 'Retry 2 messages' }).click();
  await expect(page.getByText('2 moved to the queue that a route now names.')).toBeVisible();

  await page.goto('/o/default/audit');
  await expect(page.getByRole('main')).toContainText('Billing has its own queue');
  await expect(page.getByRole('main')).toContainText('They have a route now');
});

test.describe('on a laptop', () => {
  // The expired preview is refused on purpose.
  test.use({
    settings: { NODE_OPTIONS: '--max-old-space-size=256' },
    viewport: { width: 1280, height: 800 },
    expectedErrors: /status of 404/,
  });

  test('a click does no more than the screen said', async ({ page, deck }) => {
    const dialog = page.getByRole('dialog').last();
    const button = (name) => page.getByRole('button', { name, exact: true });
    await deck.sql(
      `INSERT INTO outdeck.routes (pattern, like_pattern, queue, max_bytes) VALUES ('orders', 'orders', 'orders', 1)`,
    );
    await deck.sql(`SELECT outdeck.enqueue('orders', '{"n":' || n || '}', 'a') FROM generate_series(1, 4) n`);
    await deck.sql(`SELECT outdeck.enqueue('reminders', '{}'::text, send_at => now() + interval '7 days')`);
    await deck.enqueueOrders('emails', 150);
    await deck.json('drain');
    await deck.sql('UPDATE outdeck.routes SET max_bytes = NULL');

    await test.step('a retry that sends early, or sends others along, shows its preview', async () => {
      await page.goto(listing('id:1,5'));
      await button('Retry message 5').click();
      await expect(dialog).toContainText('1 scheduled for later will be sent now');
      await button('Cancel').click();
      await button('Retry message 1').click();
      await expect(dialog).toContainText('1 message will be retried, and 3 more will be sent.');
      await button('Cancel').click();
    });

    await test.step('an edit names what it sends, and outlasts a click outside', async () => {
      await page.goto(`${listing('id:1')}&message=1`);
      await button('Edit and retry').click();
      await dialog.getByLabel('Payload').fill('{"n":11}');
      await expect(dialog).toContainText('3 messages blocked behind it will be sent too.');
      await page.mouse.click(5, 400);
      await expect(dialog.getByLabel('Payload')).toHaveValue('{"n":11}');
      await button('Cancel').click();
    });

    await test.step('an edit of 8 MB of arrays does not exhaust the web server', async () => {
      const edit = (payload) =>
        page.request.post('/api/v1/outboxes/default/messages/5/edit', {
          data: { payload, delivery: '1' },
          headers: { origin: deck.url },
        });
      const deep = await edit(`${'['.repeat(4_000_000)}${']'.repeat(4_000_000)}`);
      expect([deep.status(), await deep.text()]).toEqual([400, expect.stringContaining('nested too deeply')]);
      expect(await (await edit(`[${'[[[]]],'.repeat(1_140_000)}0]`)).json()).toMatchObject({ edited: true });
    });

    await test.step('a redirect takes a trailing space, and renews an expired preview', async () => {
      await button('Redirect').click();
      await page.getByLabel('To queue').fill('emails ');
      await expect(button('Redirect 1 message')).toBeEnabled();
      await deck.sql(`UPDATE outdeck.runs SET created_at = now() - interval '2 hours'`);
      await button('Redirect 1 message').click();
      await expect(dialog).toContainText('The preview had expired');
      await expect
        .poll(() => deck.sql(`SELECT FROM outdeck.runs WHERE created_at > now() - interval '1 hour'`))
        .toHaveLength(1);
      await button('Cancel').click();
    });

    await test.step('a double click restores one row', async () => {
      await deck.json('purge', '--ids', '2,3,4', '--yes');
      await page.goto(listing('state:discarded'));
      await button('Restore message 4').hover();
      await page.mouse.down();
      await page.mouse.up();
      await expect(rows(page)).toHaveCount(2);
      await expect(button('Restore message 3')).toBeEnabled();
      await page.mouse.down({ clickCount: 2 });
      await page.mouse.up({ clickCount: 2 });
      await expect(toast(page, '1 message was restored.')).toHaveCount(1);
    });

    await test.step('an undo is offered once, and the audit log names its messages', async () => {
      await page.goto('/o/default/runs');
      await page.getByRole('button', { name: /^purge/ }).click();
      await button('Undo purge').click();
      await expect(toast(page, '2 of 3 messages were restored.')).toBeVisible();
      await expect(dialog).toContainText('Undone by');
      await expect(button('Undo purge')).toHaveCount(0);
      await page.goto('/o/default/audit');
      const entry = page.getByRole('row', { name: /undo of run/ });
      await entry.getByText('Which messages').click();
      await expect(entry.getByRole('link', { name: /^\d+$/ })).toHaveText(['2', '3']);
    });

    await test.step('selected rows that were sent meanwhile are not purged', async () => {
      await page.goto(listing('id:1'));
      await rows(page).getByRole('checkbox').click();
      await deck.json('retry', '--ids', '1', '--yes');
      await deck.json('drain');
      await button('Purge').click();
      await expect(dialog).toContainText('Nothing would be purged.');
      await button('Cancel').click();
    });

    await test.step("a replay's buttons are in view, and its rate can be removed", async () => {
      await page.goto(listing('state:sent queue:emails'));
      await page.getByRole('button', { name: 'Replay all' }).click();
      await expect(button('Replay 150 messages')).toBeInViewport({ ratio: 1 });
      await page.getByLabel('Canary').fill('');
      await page.getByLabel('Rate limit').fill('1');
      await button('Replay 150 messages').click();
      await button('1 a second').click();
      await page.getByLabel('Messages a second').fill('');
      await button('Set rate').click();
      await expect(page.getByText('150 messages were replayed.')).toBeVisible();
    });
  });
});
