import { AxeBuilder } from '@axe-core/playwright';
import { test as base, expect } from '@playwright/test';
import { openDeck } from './deck';

export { expect };

export const test = base.extend({
  /** Extra settings for every command, the web server included. */
  settings: [{}, { option: true }],
  /** Who `page` is signed in as. Null for nobody. */
  role: ['admin', { option: true }],
  /** A pattern for browser console errors that the test causes on purpose. Any other fails it. */
  expectedErrors: [null, { option: true }],

  deck: async ({ settings }, use) => {
    const cleanUps = [];
    try {
      await use(await openDeck(settings, (cleanUp) => cleanUps.unshift(cleanUp)));
    } finally {
      for (const cleanUp of cleanUps) await cleanUp();
    }
  },

  baseURL: ({ deck }, use) => use(deck.url),

  page: async ({ page, deck, role, expectedErrors }, use) => {
    const errors = [];
    page.on(
      'console',
      (message) => message.type() === 'error' && errors.push(`${message.text()} ${message.location().url}`),
    );
    page.on('pageerror', (error) => errors.push(error.message));
    if (role) {
      const secret = new URL(await deck.signInLink(role)).hash.slice(1);
      await expect(await page.request.post('/api/auth/link', { data: { secret } })).toBeOK();
    }
    await use(page);
    await page.goto('about:blank');
    expect(errors.filter((error) => !expectedErrors?.test(error))).toEqual([]);
  },
});

/** Checks what is on screen with axe, in both themes. Only contrast can differ in the second. */
export async function expectAccessible(page) {
  await expect(page.getByRole('status', { name: 'Loading' })).toHaveCount(0);
  for (const colorScheme of ['dark', 'light']) {
    await page.emulateMedia({ colorScheme });
    await expect(page.locator('html')).toContainClass(colorScheme);
    const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ['violations'] });
    const { violations } = await (colorScheme === 'dark' ? axe.withRules('color-contrast') : axe).analyze();
    const serious = violations
      .filter(({ impact }) => impact === 'serious' || impact === 'critical')
      .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    expect(serious, `${page.url()} in the ${colorScheme} theme`).toEqual([]);
  }
}
