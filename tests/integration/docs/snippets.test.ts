import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { globSync } from 'tinyglobby';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import which from 'which';
import { parse } from 'yaml';
import { drain } from '@/lib/operations/drain';
import { readConfigFile } from '@/lib/runtime/config-file';
import { blocksOf } from '../../support/markdown';
import { testOutbox } from '../../support/outbox';
import { generateShop, openApplication } from './application';
import { namesAnAddress, runOutdeck, runShell } from './shell';

// CONTRIBUTING.md says what happens to each kind of block, and how to mark one.

const NOT_CODE = ['text', 'mermaid'];
const root = process.cwd();
const promtool = await which('promtool', { nothrow: true });
const pages = globSync(['*.md', 'docs/*.md', '{lib/sdk,worker}/README.md'], {
  // tests/integration/sdk/quick-start.test.ts follows that page from top to bottom.
  ignore: ['docs/quick-start.md'],
}).sort();
const blocks = pages
  .flatMap((page) => blocksOf(page).map((block) => ({ ...block, page })))
  .filter(({ language }) => !NOT_CODE.includes(language));

// Inside the checkout, so that a block's imports find its packages.
mkdirSync('.outdeck', { recursive: true });
const scratch = mkdtempSync(join(root, '.outdeck/snippets-'));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const trimmed = (text) => `\n${text.trim().replace(/\s*\n\s*/g, '\n')}\n`;

test('a marked block is an excerpt of a tested file, or is run by the test that it names', () => {
  for (const { place, page, text, from, test: runner } of blocks) {
    if (runner) {
      expect(runner, place).toMatch(/^tests\/.*\.(test|spec)\.ts$/);
      expect(readFileSync(runner, 'utf8').includes(page), `${place}: ${runner} does not read this page`).toBe(true);
    }
    if (!from) continue;
    expect(from, `${place}: only these folders' files are known to be run`).toMatch(/^(docs\/examples|tests)\//);
    let rest = trimmed(readFileSync(from, 'utf8'));
    for (const part of text.split(/^\s*(?:\/\/|#|--) …$/m).filter((lines) => lines.trim())) {
      expect(rest, `${place} differs from ${from}`).toContain(trimmed(part));
      rest = rest.slice(rest.indexOf(trimmed(part)) + trimmed(part).length - 1);
    }
  }
});

/** Messages 1 to 30 are sent, and 31 to 50 are stuck, so that a page's commands have something to work on. */
async function seed(t) {
  await runOutdeck(['route', 'set', 'order-created', 'shipping']);
  await t.enqueueMany('order-created', 30, { keys: 5 });
  await t.sql(`SELECT outdeck.enqueue('test-a:b', '{"orderId": 93}') FROM generate_series(31, 50)`);
  await drain(t.outbox);
  await t.sql(`DO $$ BEGIN CREATE ROLE shop; EXCEPTION WHEN duplicate_object THEN NULL; END $$`);
  await t.sql('CREATE PUBLICATION outdeck');
}

async function loadYaml(text) {
  const content = parse(text);
  writeFileSync('block.yaml', text);
  if ('outboxes' in content) return readConfigFile('block.yaml', { ...process.env, BILLING_PASSWORD: 'secret' });
  if (!('scrape_configs' in content)) return runOutdeck(['apply', 'block.yaml']);
  if (promtool) await execa(promtool, ['check', 'config', '--syntax-only', 'block.yaml']);
}

let shop = null;
const unmarked = blocks.filter(({ from, test: runner }) => !from && !runner);

test.each([...new Set(unmarked.map(({ page }) => page))])('the blocks of %s work, in order', async (page) => {
  const ofPage = unmarked.filter((block) => block.page === page);
  const hasCode = ofPage.some(({ language }) => language === 'ts' || language === 'js');
  const folder = mkdtempSync(join(scratch, 'page-'));
  const t = await testOutbox();
  for (const [name, value] of Object.entries({ ...t.env, OUTDECK_LOG_LEVEL: 'silent' })) vi.stubEnv(name, value);
  if (ofPage.some(({ language }) => language !== 'ts')) await seed(t);
  if (hasCode) shop ??= generateShop(scratch);
  const application = hasCode && (await openApplication(t, folder, await shop));
  const runCode = (text) =>
    namesAnAddress(text) ? expect.unreachable('Use process.env for URLs.') : application(text);
  const runners = { ts: runCode, js: runCode, sh: runShell, sql: t.sql, yaml: loadYaml, json: JSON.parse };

  process.chdir(folder);
  onTestFinished(() => process.chdir(root));
  for (const { place, language, title, text } of ofPage) {
    try {
      if (!(language in runners))
        throw new Error('Nothing runs this block. Mark output as text, and code with from="FILE".');
      if (title) writeFileSync(title, text);
      await runners[language](text);
    } catch (cause) {
      throw new Error(`${place}: ${cause.message}`, { cause });
    }
  }
});
