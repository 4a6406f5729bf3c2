import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { findingCodes } from '@/lib/domain/findings';

test('the troubleshooting page has a section for each finding, and for no other', async () => {
  const page = await readFile(new URL('../../docs/troubleshooting.md', import.meta.url), 'utf8');
  expect(page.match(/(?<=^### ).+/gm).toSorted()).toEqual(findingCodes.toSorted());
});
