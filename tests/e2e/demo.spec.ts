import { rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import { execa } from 'execa';
import { scratchDirectory } from '../support/scratch';
import { test as base, expect, expectAccessible } from './support/test';

const test = base.extend({
  role: null,
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  deck: async ({}, use) => {
    const cwd = scratchDirectory('demo');
    const demo = execa(process.execPath, [resolve('dist/outdeck.js'), 'demo'], { cwd });
    try {
      for await (const line of demo) {
        if (!line.includes('http://')) continue;
        await use({ link: line.trim(), url: new URL(line.trim()).origin });
        demo.kill('SIGINT');
      }
    } finally {
      demo.kill('SIGINT');
      await rm(cwd, { recursive: true, force: true });
    }
  },
});

test('the printed link leads to a shop that can be followed, broken and crashed', async ({ page, deck }) => {
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  await page.goto(deck.link);
  await page.getByRole('link', { name: 'Demo', exact: true }).click();
  await expect(page.getByRole('group', { name: 'Stuck' })).toContainText('1 failed · 1 blocked · 4 consumer');

  await press('Kill the worker');
  await expect(page.getByRole('button', { name: 'Start the worker' })).toBeVisible();
  await press('Place an order');
  const drawer = page.getByRole('dialog', { name: /^Order \d+/ });
  await expect(drawer).toContainText('PROCESSING');
  await expect(drawer.getByRole('row', { name: /order-submitted/ })).toContainText('Pending');
  const order = page.url();
  await page.keyboard.press('Escape');
  await press('Start the worker');
  await expect(page.getByRole('button', { name: 'Kill the worker' })).toBeVisible();

  await page.goto(order);
  await expect(drawer).toContainText('Packed');
  await press('Cancel the order');
  await expect(drawer).toContainText('Kept back');
  await expect(drawer).toContainText(/Refund€[\d.]+(?!,)/);
  await page.keyboard.press('Escape');

  await press('Seed orders');
  await expect(page.getByText('Placed 100 orders')).toBeVisible();

  await press('The relay, between the send and the mark');
  await press('Run and kill');
  const moments = page.getByRole('list', { name: 'What was seen' }).getByRole('listitem');
  await expect(moments.nth(1)).toContainText(/SIGKILL.*pending.*waiting/);
  await expect(moments.nth(3)).toContainText(/PLACED.*completed/);
  await expectAccessible(page);
});
