import { drawer, MESSAGES, rows } from './support/console';
import { expect, expectAccessible, test } from './support/test';

test("a replaced message shows as cancelled, and leads to the new one with its job's settings", async ({
  page,
  deck,
}) => {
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
