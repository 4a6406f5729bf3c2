import { drawer, figure, findings, rows, tab, toast } from './support/console';
import { expect, test } from './support/test';

test.use({ role: null });

test('sign in, watch lag rise and fall, retry a stuck event, purge one and restore it', async ({ page, deck }) => {
  // On a slow machine the pending orders must not turn overdue.
  await deck.sql('UPDATE outdeck.outbox SET overdue_seconds = 3600');
  await page.goto('/o/default');
  await expect(page).toHaveURL(/\/sign-in/);
  await page.goto(await deck.signInLink('operator'));
  await page.getByRole('button', { name: 'Not now' }).click();
  await expect(page.getByRole('heading', { name: 'Overview' })).toBeVisible();

  await test.step('lag rises while no worker runs, and falls when one starts', async () => {
    await deck.enqueueOrders('order-placed', 3);
    await expect(figure(page, 'Pending')).toHaveText(/^Pending3/);
    const lag = async () => Number(/^Lag([\d.]+) s/.exec(await figure(page, 'Lag').textContent())?.[1] ?? 0);
    const earlier = await lag();
    await expect.poll(lag).toBeGreaterThan(earlier);
    await expect(findings(page)).toContainText(/no worker/i);
    await expect(page.getByText('No worker ran')).toBeVisible();

    await deck.enqueue('invoice:issued', '{"total":1.10}', 'first');
    await deck.enqueue('invoice:issued', '{"total":2.20}', 'second');
    deck.startWorker();
    await expect(figure(page, 'Sent')).toHaveText(/^Sent3/);
    await expect(figure(page, 'Lag')).toHaveText(/^Lag0 s/);
    await expect(findings(page)).not.toContainText(/no worker/i);
  });

  await test.step('a retry delivers a stuck event once its topic has a route', async () => {
    await figure(page, 'Stuck').getByRole('link').click();
    await expect(rows(page)).toHaveCount(2);
    await expect(rows(page).first()).toContainText('not a valid BullMQ queue name');
    await deck.json('route', 'set', 'invoice:*', 'billing');
    await rows(page)
      .filter({ hasText: 'first' })
      .getByRole('button', { name: /^Retry/ })
      .click();
    await expect(toast(page, '1 message was retried.')).toBeVisible();
    await expect.poll(() => deck.jobs('billing')).toMatchObject([{ name: 'invoice:issued', data: { total: 1.1 } }]);
    await expect(rows(page)).toHaveCount(1);
  });

  await test.step('a purge needs a reason, and a restore brings the message back', async () => {
    await rows(page)
      .getByRole('button', { name: /^More actions/ })
      .click();
    await page.getByRole('menuitem', { name: 'Purge' }).click();
    const purge = page.getByRole('button', { name: 'Purge 1 message' });
    await purge.click();
    await expect(page.getByLabel('Reason')).toBeFocused();
    await page.getByLabel('Reason').fill('A test order');
    await purge.click();
    await expect(toast(page, '1 message was purged.')).toBeVisible();
    await expect(page.getByText('Nothing is stuck')).toBeVisible();

    await tab(page, 'discarded').click();
    await rows(page).getByText('second', { exact: true }).click();
    await expect(drawer(page)).toContainText('Purged: A test order');
    await drawer(page).getByRole('button', { name: 'Restore' }).click();
    await expect(toast(page, '1 message was restored.')).toBeVisible();
    await expect(drawer(page).getByRole('list', { name: 'Timeline' })).toContainText(
      /Purged by operator@example.com.*Restored by operator@example.com/,
    );
  });
});
