import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';

const dist = join(import.meta.dirname, 'dist');
const run = execa({ cwd: import.meta.dirname, preferLocal: true, stdio: 'inherit' });

await rm(dist, { recursive: true, force: true });
await run`tsc -p tsconfig.build.json --module es2022 --outDir dist/esm`;
await run`tsc -p tsconfig.build.json --module commonjs --outDir dist/cjs`;
await writeFile(join(dist, 'cjs/package.json'), '{ "type": "commonjs" }\n');
