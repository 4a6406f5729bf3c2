import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';

// biome.json says which layer may import which. These are the rules that need an import's resolved path.

const files = globSync(['{app,components,lib,worker}/**/*.{ts,tsx}'], {
  ignore: ['**/generated/**', '**/node_modules/**', 'lib/sdk/**'],
});
const known = new Set(files);
const IMPORT =
  /^(?:(export)(?! type)|export|import) [^;'=(]*?from '((?:@\/|\.)[^']*)'|\bimport\('((?:@\/|\.)[^']*)'\)/gm;

const imports = files.flatMap((from) =>
  [...readFileSync(from, 'utf8').matchAll(IMPORT)].flatMap(([, reExport, fixed, dynamic]) => {
    const written = fixed ?? dynamic;
    const path = written.startsWith('@/') ? written.slice(2) : join(dirname(from), written);
    const to = [`${path}.ts`, `${path}.tsx`, `${path}/index.ts`].find((file) => known.has(file));
    return to ? [{ from, to, isReExport: Boolean(reExport), label: `${from} imports ${to}` }] : [];
  }),
);

const layerOf = (file) => /^(lib\/)?[^/]+/.exec(file)[0];
/** The folders of lib count as siblings of app, components and worker. */
const foldersOf = (file) =>
  dirname(file)
    .replace(/^lib\//, '')
    .split('/');

test('no layer re-exports a lower one, which would let its callers past the linter', () => {
  const reExports = imports.filter(({ from, to, isReExport }) => isReExport && layerOf(from) !== layerOf(to));
  // Next.js wants each page as a file's default export.
  expect(reExports.filter(({ from }) => layerOf(from) !== 'app').map(({ label }) => label)).toEqual([]);
});

test('no two sibling folders import each other', () => {
  const edges = new Map();
  for (const { from, to, label } of imports) {
    const [ours, theirs] = [from, to].map((file) => foldersOf(file));
    const fork = ours.findIndex((folder, depth) => folder !== theirs[depth]);
    if (fork === -1 || fork >= theirs.length) continue;
    edges.set([ours, theirs].map((folders) => folders.slice(0, fork + 1).join('/')).join(' '), label);
  }
  expect(edges.has('operations store')).toBe(true);
  const mutual = [...edges].filter(([pair]) => edges.has(pair.split(' ').reverse().join(' ')));
  expect(mutual.map(([, label]) => label)).toEqual([]);
});
