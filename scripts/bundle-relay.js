// Builds the package outdeck-relay. Its libraries go inside it, so nothing that the host installs or configures, such
// as another Prisma or pg's type parsers, reaches them. It also leaves out the 65 MB of Prisma that serve other databases.
import { readFile, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { execa } from 'execa';
import { glob } from 'tinyglobby';
import { licences } from './bundle.js';

const root = join(import.meta.dirname, '..');
const dist = join(root, 'worker/dist');
const require = createRequire(import.meta.url);

async function migrationTexts() {
  const files = await glob('prisma/migrations/*/migration.sql', { cwd: root, absolute: true });
  const texts = files.sort().map(async (file) => [basename(dirname(file)), await readFile(file, 'utf8')]);
  return Object.fromEntries(await Promise.all(texts));
}

const selfContained = {
  name: 'self-contained',
  setup({ onLoad, onResolve }) {
    onLoad({ filter: /worker[\\/]migrations\.ts$/ }, async () => ({
      contents: `export const migrations = ${JSON.stringify(await migrationTexts())};`,
    }));
    // Prisma's generated client and its ESM runtime would set the host's global __dirname, which neither reads.
    onLoad({ filter: /generated[\\/]client\.ts$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replace(/^globalThis\['__dirname'\].*/m, ''),
      loader: 'ts',
    }));
    onResolve({ filter: /^@prisma\/client\/runtime\/client$/ }, ({ path }) => ({ path: require.resolve(path) }));
    // These parts are never used, and they load optional packages that a host's bundler would fail to find.
    onLoad(
      { filter: /(child-processor|valkey-glide-client|decoderbufs-plugin|pg[\\/]lib[\\/]native[\\/]index)\.js$/ },
      () => ({
        contents: 'module.exports = {};',
      }),
    );
    onLoad({ filter: /debug[\\/]src[\\/]node\.js$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replace("require('supports-color')", 'undefined'),
    }));
    // Copies of zod share their settings through two globals, so the host's locale and messages would become ours.
    onLoad({ filter: /zod[\\/]v4[\\/]core[\\/]\w+\.c?js$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replaceAll('__zod_global', '__outdeck_zod_global'),
    }));
    onResolve({ filter: /^msgpackr$/ }, () => ({ path: fileURLToPath(import.meta.resolve('msgpackr/pack')) }));
  },
};

await rm(dist, { recursive: true, force: true });
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: ['worker/index.ts'],
  outdir: dist,
  bundle: true,
  platform: 'node',
  format: 'cjs',
  target: 'node20',
  // Jest runs CommonJS where import() is not allowed.
  supported: { 'dynamic-import': false },
  plugins: [selfContained],
  metafile: true,
  logLevel: 'warning',
});
await writeFile(join(dist, 'package.json'), '{ "type": "commonjs" }\n');
const names = Object.keys(require(join(dist, 'index.js')));
const files = {
  'index.mjs': `export { ${names.join(', ')} } from './index.js';\n`,
  'index.d.mts': `export * from './index.js';\n`,
  'LICENSES.txt': await licences(metafile),
};
await Promise.all(Object.entries(files).map(([name, text]) => writeFile(join(dist, name), text)));
await execa({
  cwd: root,
  preferLocal: true,
  stdio: 'inherit',
})`tsc worker/index.ts worker/types.ts --ignoreConfig --noResolve --noCheck --declaration --emitDeclarationOnly --outDir ${dist}`;
