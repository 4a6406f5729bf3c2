import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');

/** The licence of each library that is in a bundle. */
export async function licences(metafile) {
  const inputs = Object.keys(metafile.inputs);
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  const notices = [...folders].sort().map(async (folder) => {
    const path = join(root, folder);
    const { name, version, license } = JSON.parse(await readFile(join(path, 'package.json'), 'utf8'));
    const file = (await readdir(path)).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} ${version} (${license})\n\n${file ? await readFile(join(path, file), 'utf8') : ''}`;
  });
  return (await Promise.all(notices)).join('\n\n');
}

/**
 * Bundles the command line into `outdir`. Each command's code is a chunk that loads when the command runs. Its
 * libraries go in too, which takes a third off a command's time: Node is slow to find and load hundreds of small files.
 */
export async function bundle(outdir) {
  await rm(outdir, { recursive: true, force: true });
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: { outdeck: 'lib/cli/outdeck.ts' },
    outdir,
    bundle: true,
    splitting: true,
    external: ['next'],
    platform: 'node',
    format: 'esm',
    mainFields: ['module', 'main'],
    target: 'node20',
    // Libraries written as CommonJS load Node's own modules with `require`.
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    metafile: true,
    logLevel: 'warning',
  });
  await writeFile(join(outdir, 'LICENSES.txt'), await licences(metafile));
}

if (process.argv[1] === import.meta.filename) await bundle(join(root, 'dist'));
