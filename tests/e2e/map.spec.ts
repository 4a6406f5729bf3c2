import { drawer, rows, searchBox } from './support/console';
import { expect, expectAccessible, test } from './support/test';

test('the map leads to a failure, whose chain shows what caused it', async ({ page, deck }) => {
  const map = page.getByRole('region', { name: 'Map' });
  const box = (name) => map.getByRole('link', { name: new RegExp(`^${name}\\b`) });
  await page.goto('/o/default/map');
  await expect(page.getByText('Nothing to draw yet')).toBeVisible();

  await deck.sql(`
    INSERT INTO outdeck.routes (pattern, like_pattern, queue, job_options) VALUES
      ('submitted', 'submitted', 'orders', '{}'), ('order-*', 'order-%', 'shipping', '{}'),
      ('order-*', 'order-%', 'email', '{"attempts": 1}')`);
  deck.consume('orders', ({ id }) =>
    deck.sql(`SELECT outdeck.enqueue('order-placed', '{}', caused_by => $1)`, [id.slice(0, 36)]),
  );
  deck.consume('shipping', async () => {});
  deck.consume('email', () => Promise.reject(new Error('The mailbox is full')));
  deck.startWorker();
  await deck.enqueue('submitted');
  await deck.enqueue('<b>forgotten</b>');

  await test.step('trouble is marked where it lies, and the keys follow the lines', async () => {
    await expect(box('Consumers of email')).toContainText('Failing · 1 stuck');
    await expect(box('Queue email')).toContainText('Nothing waits');
    await expect(box('Topic <b>forgotten')).toContainText('Nobody consumes it');
    await box('Queue shipping').focus();
    await page.keyboard.press('ArrowLeft');
    await expect(box('Route order')).toBeFocused();
    await expect(box('Route order')).toHaveAccessibleName(/\/s to queue email, .*\/s to queue shipping/);
    await page.keyboard.press('ArrowLeft');
    await expect(box('Topic order-placed')).toBeFocused();
  });

  await test.step('no box moves under the pointer, while the figures change', async () => {
    await box('Consumers of email').hover();
    const place = await box('Consumers of email').boundingBox();
    await deck.sql(`SELECT outdeck.enqueue('order-paid', '{}')`);
    await expect(async () => {
      await page.mouse.move(place.x + 10, place.y + 10);
      await page.mouse.move(place.x + 20, place.y + 20);
      await expect(box('Consumers of email')).toContainText('2 stuck', { timeout: 500 });
    }).toPass();
    await expect(box('Topic order-paid')).toHaveCount(0);
    expect(await box('Consumers of email').boundingBox()).toEqual(place);
    await page.mouse.move(0, 0);
    await expect(box('Topic order-paid')).toBeVisible();
  });

  await test.step('a box lists its messages, and a message shows its chain', async () => {
    await box('Consumers of email').click();
    await expect(searchBox(page)).toHaveValue('cause:consumer queue:email');
    await rows(page).filter({ hasText: 'order-placed' }).click();
    const chain = page.getByRole('list', { name: 'Chain' }).getByRole('button');
    await expect(chain).toHaveText([
      /^submitted.*relay.*running/,
      /email.*Job failed.*Caused by submitted/,
      /shipping/,
    ]);
    await expectAccessible(page);
    await chain.first().click();
    await expect(drawer(page)).toHaveAccessibleName(/^Message 1\b/);
    await page.getByRole('link', { name: 'List the chain' }).click();
    await expect(rows(page)).toHaveText([/submitted/, /order-placed/, /order-placed/]);
  });

  await test.step('200 topics gather into groups, also on a phone, and the view is in the URL', async () => {
    await deck.sql(`
      SELECT count(outdeck.enqueue((ARRAY['billing.', 'stock.', 'user.', 'order-'])[1 + n % 4] || n, '{}', send_at => now() + '1 day'))
      FROM generate_series(1, 200) n`);
    await page.goto('/o/default/map?show=unconsumed');
    const topics = map.getByRole('link', { name: /^Topic / });
    await expect(topics).toHaveText([/forgotten/, /billing\.\*50 topics/, /stock\.\*/, /user\.\*/]);
    await page.setViewportSize({ width: 375, height: 700 });
    await box('Topic stock').click();
    await expect(topics).toHaveCount(50);
    await page.reload();
    await expect(topics).toHaveCount(50);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
    await page.getByRole('textbox', { name: 'Filter by name' }).fill('User.19');
    await expect(topics).toHaveText([/user\.190/, /user\.194/, /user\.198/]);
    await expectAccessible(page);
  });
});
