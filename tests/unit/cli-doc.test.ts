import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { currentCliDoc } from '@/scripts/cli-doc';

test('docs/cli.md is current', () => {
  expect(readFileSync('docs/cli.md', 'utf8'), 'Run: npm run docs').toBe(currentCliDoc());
});
