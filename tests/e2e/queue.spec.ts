import { expect, expectAccessible, test } from './support/test';

test.use({ expectedErrors: /status of 400/ });

test("a queue's page sets order and fairness, frees a held key, pauses a tenant and shows a hung consumer", async ({
  page,
  deck,
}) => {
  const name = 'ledger/eu 1';
  await deck.json('route', 'set', 'entry', name);
  await page.goto('/o/default/queues');
  await page.getByRole('link', { name, exact: true }).click();
  await expect(page.getByText('No key is held.')).toBeVisible();
  const dialog = page.getByRole('dialog');
  const press = (label) => page.getByRole('button', { name: label, exact: true }).click();

  for (const setting of ['Ordered', 'Fair']) {
    await page.getByRole('switch', { name: setting }).click();
    await expect(dialog).toContainText(`${name} will be ordered`);
    await press('Save');
    await expect(page.getByRole('switch', { name: setting })).toBeChecked();
  }

  await deck.sql(`
    SELECT outdeck.enqueue('entry', '{}', 'account-7', 'initech') FROM generate_series(1, 4);
    SELECT outdeck.enqueue('entry', '{}', NULL, CASE WHEN n <= 1200 THEN 'acme' ELSE 'globex' END) FROM generate_series(1, 1340) n;
    WITH taken AS (DELETE FROM outdeck.ready RETURNING id, position)
    INSERT INTO outdeck.held (id, hold, queue, key, position, line, since, error, error_group)
    SELECT id, CASE WHEN id = 1 THEN 'consumer' WHEN id <= 4 THEN 'blocked' ELSE 'queued' END::outdeck.hold, queue, key,
           position, 't' || tenant, now() - interval '9 min', error, error
    FROM taken JOIN outdeck.messages USING (id), LATERAL (SELECT CASE WHEN id = 1 THEN 'The account is frozen' END) e (error)`);
  const held = page.getByRole('table', { name: 'Held keys' }).getByRole('row', { name: /account-7/ });
  await expect(held).toContainText(/Message 1 failed.*The account is frozen.*9 min.*3/);
  await expect(page.getByRole('group', { name: 'In line' })).toContainText(/1,340.*9 min/);

  const acme = page.getByRole('table', { name: 'Tenants' }).getByRole('row', { name: /acme/ });
  await expect(acme).toContainText(/1,200.*9 min/);
  await press('Pause acme');
  await dialog.getByLabel('Reason').fill('A runaway import');
  await press('Pause delivery');
  await expect(acme).toContainText(/Paused.*A runaway import/);
  await expect(page.getByRole('region', { name: 'Findings' })).toContainText('Tenant acme was paused');
  await expectAccessible(page);
  await page.setViewportSize({ width: 375, height: 700 });
  await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  const topOf = async (name) => (await page.getByRole('heading', { name, exact: true }).boundingBox()).y;
  expect(await topOf('Tenants')).toBeLessThan(await topOf('Activity'));
  await press('Resume acme');
  await expect(acme).not.toContainText('Paused');

  await page.getByRole('radio', { name: 'Skip failures' }).click();
  await expect(dialog).toContainText('will release 3 messages');
  await press('Cancel');

  await press('Retry the message that holds account-7');
  await expect(dialog).toContainText(/3 .*blocked/);
  await dialog.getByRole('button', { name: /^Retry/ }).click();
  await expect(page.getByText('No key is held.')).toBeVisible();

  await page.goto('/o/default/messages?message=5');
  await expect(dialog).toContainText("It waits for its tenant's turn.");

  await test.step('a consumer that hangs shows in the findings, the figures and the list of consumers', async () => {
    await deck.json('route', 'set', 'invoice-*', 'mail', 'archive');
    await deck.enqueueOrders('invoice-sent', 3);
    deck.startWorker();
    deck.consume('mail', () => new Promise(() => {}));
    await page.setViewportSize({ width: 1280, height: 800 });
    await page.goto('/o/default/queues/view?name=mail');
    await expect(page.getByRole('list', { name: 'Routes' })).toContainText(/invoice-\*.*also to.*archive/);

    await page.getByLabel('Finish within').fill('soon');
    await press('Change');
    await expect(dialog).toContainText('"soon" is not a duration');
    await press('Cancel');
    await page.getByLabel('Finish within').fill('1 second');
    await press('Change');
    await press('Save');
    await expect(page.getByLabel('Finish within')).toHaveValue('1s');

    await expect(page.getByRole('region', { name: 'Findings' })).toContainText('A consumer of mail hangs');
    await expect(page.getByRole('group', { name: 'Unfinished' })).toContainText('Unfinished31 running');
    await expect(page.getByRole('list', { name: 'Consumers' })).toContainText(/1 consumer connected.*2 waiting.*runs/);
    await expect(page.getByRole('figure', { name: 'Oldest job' }).getByRole('application')).toBeVisible();
    await expectAccessible(page);
  });
});
