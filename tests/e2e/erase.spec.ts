import { expect, expectAccessible, test } from './support/test';

test("an admin erases a customer's events, reads the receipt, and resets the outbox", async ({ page, deck }) => {
  await deck.sql(`
    SELECT outdeck.enqueue('order-placed', json_build_object(field, 'ada@example.com'), 'order-' || n)
    FROM unnest('{email,email,cc}'::text[]) WITH ORDINALITY given (field, n)`);
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  const dialog = page.getByRole('dialog');
  await page.goto(`${deck.url}/o/default/retention`);

  await press('Erase events');
  await page.getByLabel('Query').fill('payload.email:ada@example.com');
  await page.getByLabel('Reason').fill('Request from ada@example.com');
  await press('Preview');
  await expect(dialog).toContainText('2 messages will be erased.');
  await expectAccessible(page);
  await press('Erase 2 messages');
  await expect(dialog).toContainText('2 messages were erased.');
  await dialog.getByRole('link', { name: 'run' }).click();
  await expect(dialog).toContainText('Request from [erased]');
  await expect(page.getByRole('region', { name: 'Not reached' })).toContainText('1 message that did not match');
  await expect(page.locator('body')).not.toContainText('ada@');

  await page.goto(`${deck.url}/o/default/retention`);
  await press('Reset the outbox');
  await expect(page.getByRole('button', { name: 'Empty the outbox' })).toBeDisabled();
  await page.getByLabel('Name of the outbox').fill('default');
  await press('Empty the outbox');
  await expect(page.getByText('The outbox is empty. Deleted 1 message')).toBeVisible();
});
