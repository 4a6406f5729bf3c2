import { drawer, MESSAGES, rows, searchBox } from './support/console';
import { expect, test } from './support/test';

test('the list tells waiting, running and done apart, and a timeline has the failed attempt', async ({
  page,
  deck,
}) => {
  await deck.enqueueOrders('emails', 1);
  deck.consume('emails', async ({ data, attemptsMade }) => {
    if (data.orderId > 1) await new Promise(() => {});
    if (attemptsMade === 0) throw new Error('The mail server is busy');
  });
  await deck.startWorker();
  await page.goto(MESSAGES);
  await expect(rows(page)).toContainText(['Done']);
  for (const orderId of [2, 3]) await deck.enqueue('emails', { orderId });
  await expect(rows(page)).toContainText(['Waiting', 'Running', 'Done']);

  await page.getByRole('button', { name: 'progress', exact: true }).click();
  await page.getByRole('menuitemcheckbox', { name: 'done 1' }).click();
  await page.keyboard.press('Escape');
  await expect(searchBox(page)).toHaveValue('state:sent progress:done');
  await expect(rows(page)).toHaveCount(1);
  await rows(page).click();
  await expect(drawer(page).getByRole('list', { name: 'Timeline' })).toContainText(
    /Attempt 1 failed.*The mail server is busy.*Completed after running/,
  );
});
