import { listing } from './support/console';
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
  await page.getByRole('button', { name: 'Save route' }).click();
  await page.getByRole('button', { name: 'Retry all…' }).click();
  await page.getByRole('button', { name: 'Retry 2 messages' }).click();
  await expect(page.getByText('2 moved to the queue that a route now names.')).toBeVisible();
});
