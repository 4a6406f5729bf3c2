/** Where things are on the overview and the messages page. */

export const MESSAGES = '/o/default/messages';

export const listing = (q) => `${MESSAGES}?${new URLSearchParams({ q })}`;

export const rows = (page) => page.getByRole('table', { name: 'Messages' }).locator('tbody tr');

export const figure = (page, name) => page.getByRole('group', { name, exact: true });

export const findings = (page) => page.getByRole('region', { name: 'Findings' });

export const drawer = (page) => page.getByRole('dialog', { name: /^Message \d+/ });

export const searchBox = (page) => page.getByRole('combobox', { name: 'Search messages' });

export const toast = (page, text) => page.locator('[data-sonner-toast]').filter({ hasText: text });

export const tab = (page, name) => page.getByRole('navigation', { name: 'States' }).getByRole('button', { name });

export async function search(page, q) {
  await searchBox(page).fill(q);
  await searchBox(page).press('Enter');
}
