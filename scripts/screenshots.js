// Takes the pictures in docs/images from the demo that runs in the current folder.
// With names as arguments, it saves only those.
// Let the demo run for a quarter of an hour with steady traffic first, so that its charts are full.
import { join } from 'node:path';
import { chromium } from '@playwright/test';
import { execa } from 'execa';
import sharp from 'sharp';
import { chromiumPath } from './chromium.js';

const root = join(import.meta.dirname, '..');
const outdeck = (...args) => execa(process.execPath, [join(root, 'dist/outdeck.js'), ...args]);

const wanted = process.argv.slice(2);

async function save(page, name, clip) {
  if (wanted.length > 0 && !wanted.includes(name)) return;
  await page.mouse.move(0, 0);
  await page.waitForFunction(() => !document.querySelector('[aria-label=Loading]'));
  const file = join(root, 'docs/images', `${name}.png`);
  await sharp(await page.screenshot({ animations: 'disabled', clip }))
    .png({ palette: true, dither: 0 })
    .toFile(file);
  console.log(file);
}

// `demo env` fails unless the demo runs, and then `demo` only prints a new sign-in link.
await outdeck('demo', 'env');
const [link] = /http\S+#\S+/.exec((await outdeck('demo')).stdout);

const browser = await chromium.launch({ executablePath: chromiumPath });
try {
  const page = await browser.newPage({ viewport: { width: 1360, height: 960 }, deviceScaleFactor: 1.5 });
  page.setDefaultTimeout(90_000);
  await page.goto(link);
  await page.locator('figure svg').first().waitFor();
  await save(page, 'overview');

  await page.getByRole('link', { name: 'Map', exact: true }).click();
  const map = page.getByRole('region', { name: 'Map' });
  await map.waitFor();
  const { y, height } = await map.boundingBox();
  await save(page, 'map', { x: 0, y: 0, width: 1360, height: y + height + 48 });
  await page.goBack();

  await page.emulateMedia({ colorScheme: 'dark' });
  await page.getByRole('link', { name: 'Stuck', exact: true }).click();
  const sample = page.getByRole('button', { name: 'Sample' }).first();
  await sample.waitFor();
  await save(page, 'messages');

  await page.emulateMedia({ colorScheme: 'light' });
  await sample.click();
  await page.getByRole('list', { name: 'Timeline' }).waitFor();
  await save(page, 'message');

  const chain = await page.locator('section', { has: page.getByRole('list', { name: 'Chain' }) }).boundingBox();
  await save(page, 'chain', { x: chain.x - 16, y: chain.y - 16, width: chain.width + 32, height: chain.height + 32 });
} finally {
  await browser.close();
}
