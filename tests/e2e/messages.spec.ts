import { text } from 'node:stream/consumers';
import { drawer, listing, MESSAGES, rows, search, searchBox, tab, toast } from './support/console';
import { expect, expectAccessible, test } from './support/test';

test('search, page, select and step through messages', async ({ page, deck }) => {
  // No worker runs here, and on a slow machine the messages must not turn overdue.
  await deck.sql('UPDATE outdeck.outbox SET overdue_seconds = 3600');
  await deck.enqueueOrders('order-placed', 60);
  await deck.enqueueOrders('refunds', 2);
  await page.goto(MESSAGES);
  await expect(rows(page)).toHaveCount(50);
  await page.getByRole('button', { name: 'Load more' }).click();
  await expect(rows(page)).toHaveCount(62);

  await test.step('the search box suggests, and explains a mistake in place', async () => {
    await page.keyboard.press('/');
    await page.keyboard.type('top');
    await page.getByRole('option', { name: /^topic/ }).click();
    await page.getByRole('option', { name: /^refunds/ }).click();
    await expect(page).toHaveURL(/q=topic:refunds$/);
    await expect(rows(page)).toHaveCount(2);
    await search(page, 'key:1 state:stuk');
    await expect(page.locator('search mark')).toHaveText('stuk');
    await expect(searchBox(page)).toHaveAccessibleDescription(/Did you mean stuck/);
    await page.getByRole('button', { name: 'Clear the search' }).click();
  });

  await test.step('a facet writes the query', async () => {
    await page.getByRole('button', { name: 'topic', exact: true }).click();
    await page.getByRole('menuitemcheckbox', { name: 'order-placed 60' }).click();
    await page.keyboard.press('Escape');
    await expect(searchBox(page)).toHaveValue('topic:order-placed');
    await expect(page.getByRole('menu')).toBeHidden();
  });

  await test.step('keys move, open and step', async () => {
    await expect(rows(page).first()).toContainText('{"orderId":60}');
    for (const key of ['j', 'j', 'j', 'k', 'Enter']) await page.keyboard.press(key);
    await expect(drawer(page)).toContainText('"orderId": 59');
    await page.keyboard.press('ArrowDown');
    await expect(drawer(page)).toContainText('"orderId": 58');
    await page.keyboard.press('Escape');
    await expect(drawer(page)).toBeHidden();
  });

  await test.step('a selection holds the list still, grows to all that match, and its purge can be undone', async () => {
    const bar = page.getByRole('region', { name: 'Selection' });
    await rows(page).nth(1).getByRole('checkbox').click();
    await rows(page)
      .nth(4)
      .getByRole('checkbox')
      .click({ modifiers: ['Shift'] });
    await expect(bar).toContainText('4 selected');
    await deck.enqueue('order-placed', { orderId: 61 });
    await page.waitForResponse(/health\/status/);
    await page.waitForResponse(/health\/status/);
    await expect(rows(page).first()).toContainText('{"orderId":60}');
    await expectAccessible(page);

    await bar.getByRole('button', { name: /^Select all/ }).click();
    await bar.getByRole('button', { name: 'Purge' }).click();
    await page.getByLabel('Reason').fill('Sent by mistake');
    await page.getByRole('button', { name: 'Purge 61 messages' }).click();
    await toast(page, '61 messages were purged.').getByRole('button', { name: 'Undo' }).click();
    await expect(toast(page, '61 messages were restored.')).toBeVisible();
    expect(await deck.json('status')).toMatchObject({ pending: 63 });
  });

  await test.step('a bounded search says how far it looked, and goes on', async () => {
    await deck.enqueueOrders('noise', 30_000);
    await search(page, 'payload.orderId:2');
    await expect(page.getByText(/Found 0 so far, after looking at [\d,]+ messages, back to/)).toBeVisible();
    await expect(page.getByRole('button', { name: 'Export' })).toBeEnabled();
    await page.getByRole('button', { name: 'Keep looking' }).click();
    await expect(rows(page)).toHaveText([/noise/, /refunds/, /order-placed/]);
  });
});

test('edit a payload with a diff, redirect a message, and follow a replaced one', async ({ page, deck }) => {
  await deck.enqueue('invoices', '{"total":1.10,"currency":"EURO"}');
  await deck.enqueue('invoices', `{"lines":"${'x'.repeat(300_000)}","end":1}`);
  await page.goto(`${MESSAGES}?message=1`);

  await drawer(page).getByRole('button', { name: 'Edit and retry' }).click();
  const editor = page.getByRole('dialog', { name: 'Edit message 1' });
  await editor.getByLabel('Payload').fill('{"total":1.10,');
  await expect(editor).toContainText('This is not valid JSON');
  await editor.getByLabel('Payload').fill('{"total":1.10,"currency":"EUR"}');
  await expect(editor.getByRole('deletion')).toHaveText(/"currency": "EURO"/);
  await expect(editor.getByRole('insertion')).toHaveText(/"currency": "EUR"/);
  await expectAccessible(page);
  await editor.getByRole('button', { name: 'Save and retry' }).click();
  await drawer(page).getByText('The payload before').click();
  await expect(drawer(page).getByRole('list', { name: 'Timeline' })).toContainText('"EURO"');

  await drawer(page).getByRole('button', { name: 'Redirect' }).click();
  await page.getByLabel('To queue').fill('billing');
  await page.getByRole('button', { name: 'Preview' }).click();
  await page.getByRole('button', { name: 'Redirect 1 message' }).click();
  await expect(drawer(page)).toContainText('Queuebilling');
  await deck.json('drain');
  expect(await deck.jobs('billing')).toMatchObject([{ data: { currency: 'EUR' } }]);

  await drawer(page).getByRole('button', { name: 'Previous message' }).click();
  await expect(drawer(page)).toContainText('This is only its start.');
  const download = page.waitForEvent('download');
  await drawer(page).getByRole('link', { name: 'Download' }).click();
  expect(await text(await (await download).createReadStream())).toMatch(/^\{"lines":"x{300000}","end":1\}$/);

  // A replaced message shows as cancelled, and leads to the new one with its job's settings.
  await deck.sql(`
    SELECT outdeck.enqueue('reminder', '{"version": ' || n || '}', 'order-93', send_at => now() + interval '30 days',
      idempotency_key => '93', replace => true,
      job => '{"name": "rate-us", "priority": 2, "attempts": 5, "backoff": {"type": "exponential", "delay": 2000}}')
    FROM generate_series(1, 2) n`);
  await page.goto(MESSAGES);
  await rows(page).filter({ hasText: 'Cancelled' }).getByText('reminder').first().click();
  await expect(drawer(page)).toContainText('The application replaced it, so it will never be sent.');
  await expect(drawer(page).getByRole('button', { name: 'Restore' })).toBeHidden();
  await expectAccessible(page);

  await drawer(page).getByRole('link', { name: 'See the new event' }).click();
  await expect(rows(page)).toHaveCount(1);
  await rows(page).filter({ hasText: 'Scheduled' }).getByText('reminder').first().click();
  await expect(drawer(page)).toContainText('rate-us');
  await expect(drawer(page)).toContainText('priority 2, 5 attempts, exponential back-off of 2 s');
});

test.describe('a viewer', () => {
  test.use({ role: 'viewer' });

  test('sees HTML, SQL and formulas as text, and is offered no change', async ({ page, deck }) => {
    const html = '<img src=x onerror="document.title=1">:';
    const key = `=1+1'; DROP TABLE outdeck.messages; --`;
    await deck.enqueue(html, { note: '<script>document.title=1</script>' }, key);
    await deck.json('drain');

    await page.goto('/o/default');
    await expect(page.getByRole('region', { name: 'Findings' })).toContainText(html);
    await page.goto(listing('state:stuck'));
    await expect(page.getByRole('table', { name: 'Groups' })).toContainText(html);
    await rows(page).getByText(key, { exact: true }).click();
    await expect(drawer(page)).toContainText('"note": "<script>document.title=1</script>"');
    await expect(drawer(page).getByRole('alert')).toContainText(html);
    await expect(page.locator('img')).toHaveCount(0);
    await expect(
      page.getByRole('button', { name: /^(Retry|Purge|Edit|More actions)/, includeHidden: true }),
    ).toHaveCount(0);

    await drawer(page).getByRole('link', { name: key }).click();
    await expect(searchBox(page)).toHaveValue(`key:"${key}"`);
    await expect(rows(page)).toHaveCount(1);
    await expect(page.getByRole('checkbox')).toHaveCount(0);
    await expect(page).toHaveTitle('Messages · Outdeck');

    const download = page.waitForEvent('download');
    await page.getByRole('button', { name: 'Export' }).click();
    await page.getByRole('menuitem', { name: 'CSV' }).click();
    expect(await text(await (await download).createReadStream())).toContain(`'${key}`);
  });
});

test('the list explains what it found, and keys, tabs and Back do what they show', async ({ page, deck }) => {
  await deck.sql('UPDATE outdeck.outbox SET overdue_seconds = 3600');
  await deck.enqueue('refunds', { lines: Array.from({ length: 200 }, (_, n) => n) }, 'r');
  await deck.enqueueOrders('order-placed', 60);
  await page.goto(listing('order-placed'));
  await page.getByRole('button', { name: 'topic:order-placed' }).click();
  await expect(rows(page)).toHaveCount(50);

  await test.step('Next goes past the loaded rows, and one Back leaves a closed drawer behind', async () => {
    await rows(page).last().getByText('order-placed').first().click();
    await drawer(page).getByRole('button', { name: 'Next message' }).click();
    await expect(page).toHaveURL(/message=11/);
    await page.keyboard.press('Escape');
    await expect(page).not.toHaveURL(/message=/);
    await page.goBack();
    await expect(searchBox(page)).toHaveValue('order-placed');
  });

  await test.step('/ selects the old query, and a match by id is labelled', async () => {
    await page.keyboard.press('/');
    await page.keyboard.type('#1');
    await page.keyboard.press('Enter');
    await expect(rows(page)).toHaveText([/order-placed/, /id 1refunds/]);
  });

  await test.step('the keyboard scrolls the drawer', async () => {
    await page.setViewportSize({ width: 1280, height: 500 });
    await rows(page)
      .last()
      .getByRole('button', { name: /open message 1$/ })
      .click();
    await expect(drawer(page)).toContainText('199');
    await page.keyboard.press('End');
    await expect.poll(() => page.evaluate(() => document.activeElement.scrollTop)).toBeGreaterThan(0);
    await page.keyboard.press('Escape');
    await expect(drawer(page)).toBeHidden();
  });

  await test.step('a row has its time on a phone, and a tab opens what it counted', async () => {
    await page.setViewportSize({ width: 390, height: 800 });
    await expect(rows(page).first().locator('time').first()).toBeVisible();
    await search(page, '-state:pending');
    await tab(page, 'pending 61').click();
    await expect(searchBox(page)).toHaveValue('state:pending');
  });
});
