import { readFile } from 'node:fs/promises';
import { expect, expectAccessible, test } from './support/test';

// A file with a mistake, and one whose preview is out of date, are refused on purpose.
test.use({ expectedErrors: /status of (400|409)/ });

const FILE = `routes:
  order-*:
    queues: [shipping, email]
    options: { attempts: 5 }
queues:
  shipping: { ordered: true, limit: 1000 }
retention:
  keep: 3d
`;

test('an admin applies a file, adds a queue with history, and downloads the result', async ({ page, deck }) => {
  await deck.enqueueOrders('order-paid', 3);
  await page.goto('/o/default/routes');
  await page.getByRole('button', { name: 'Apply a file' }).click();
  const dialog = page.getByRole('dialog');
  const press = (name) => dialog.getByRole('button', { name }).click();
  await page.getByLabel('YAML').fill(FILE.replace('ordered', 'orderd'));
  await press('Show changes');
  await expect(dialog.getByRole('alert')).toContainText('Line 6: queues.shipping has no setting "orderd"');
  const selected = page
    .getByLabel('YAML')
    .evaluate((field: HTMLTextAreaElement) => field.value.slice(field.selectionStart, field.selectionEnd));
  expect(await selected).toBe('shipping: { orderd: true, limit: 1000 }');
  const buffer = Buffer.from(`\ufeff${FILE}`, 'utf16le');
  await dialog.locator('[type=file]').setInputFiles({ name: 'outdeck.yaml', mimeType: 'application/yaml', buffer });
  await expect(page.getByLabel('YAML')).toHaveValue(FILE);
  await press('Show changes');
  await press('Stop sending there');
  await expect(dialog.getByRole('listitem')).toHaveText([/order-\*.*attempts: 5/, /ordered: true/, /7d.*3d/]);
  await expectAccessible(page);
  await deck.sql('UPDATE outdeck.outbox SET overdue_seconds = 61');
  await press('Apply 3 changes');
  await expect(dialog.getByRole('alert')).toContainText('not what the preview saw');
  await press('Show changes');
  await press('Stop sending there');
  await press('Apply 3 changes');

  await page.getByRole('button', { name: 'Edit order-*' }).click();
  await page.getByLabel('Queues', { exact: true }).fill('shipping email search');
  await page.getByLabel('History').fill('7d');
  await page.getByLabel('Job name').fill('order');
  await press('Preview');
  await expect(dialog).toContainText(/search gets 3 events from the last 7 d.*for only 3 d/);
  await press('Save route');
  await expect(page.getByText('search is catching up with order-*')).toBeVisible();

  const download = page.waitForEvent('download');
  await page.getByRole('button', { name: 'Download' }).click();
  expect(await readFile(await (await download).path(), 'utf8')).toContain(
    'queues: [email, search, shipping]\n    jobName: order',
  );
  await page.goto('/o/default/queues/view?name=search');
  await expect(page.getByRole('heading', { level: 1 })).toContainText('Catching up');
  await expect(page.getByText('New events wait until the rest is copied.')).toBeVisible();
});
