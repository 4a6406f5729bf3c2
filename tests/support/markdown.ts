import { readFileSync } from 'node:fs';

const FENCE = /^([ >]*)(`{3,}|~{3,})(\w*)(.*)\n([\s\S]*?)^\1\2 *$/gm;

/** A page's fenced blocks. Each mark after the language, such as title="db.ts", becomes a field. */
export function blocksOf(page) {
  const markdown = readFileSync(page, 'utf8');
  return [...markdown.matchAll(FENCE)].map(({ index, 1: indent, 3: language, 4: marks, 5: text }) => ({
    ...Object.fromEntries([...marks.matchAll(/(\w+)="([^"]*)"/g)].map(([, name, value]) => [name, value])),
    place: `${page}:${markdown.slice(0, index).split('\n').length}`,
    language,
    text: text.replaceAll(new RegExp(`^${indent}`, 'gm'), ''),
  }));
}
