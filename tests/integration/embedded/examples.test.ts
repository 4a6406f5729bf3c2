import { cp, mkdir, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkout, folderOutside } from '../../support/installed';
import { testOutbox } from '../../support/outbox';

const examples = join(checkout, 'docs/examples');

async function megabytesIn(folder) {
  const files = await readdir(folder, { recursive: true });
  const sizes = await Promise.all(files.map(async (file) => (await stat(join(folder, file))).size));
  return sizes.reduce((sum, size) => sum + size, 0) / 1e6;
}

// This packs what the last build made, and `npm test` builds first. A process that stays open fails by its timeout.
test('installed from tarballs, the examples pass their tests, and the relay leaves no trace', {
  timeout: 290_000,
}, async () => {
  const { cwd: root, env, run } = folderOutside();
  const packs = join(root, 'packs');
  await cp(examples, root, { recursive: true });
  await mkdir(packs);
  await run`npm pack --ignore-scripts ${checkout}/lib/sdk ${checkout}/worker --pack-destination ${packs}`;

  async function runExample(name) {
    const cwd = join(root, name);
    await cp(packs, cwd, { recursive: true });
    const t = await testOutbox({ migrated: false });
    const inExample = run({ cwd, env: { ...env, ...t.env, NEXT_TELEMETRY_DISABLED: '1' } });
    await inExample`npm install --prefer-offline --ignore-scripts --no-audit --no-fund --no-package-lock`;
    await inExample`npm run build`;
    expect((await inExample`npm test`).stdout).toMatch(/pass 1\b/);
    return { t, cwd, inExample };
  }
  const [{ t, cwd, inExample }] = await Promise.all(['nestjs', 'nextjs'].map(runExample));

  const installed = join(cwd, 'node_modules/outdeck-relay');
  const manifest = JSON.parse(await readFile(join(installed, 'package.json'), 'utf8'));
  expect(Object.keys(manifest).filter((field) => /dependencies/i.test(field))).toEqual([]);
  expect(await megabytesIn(installed)).toBeLessThan(60);

  await t.enqueue('later');
  await cp(join(examples, 'cron.mjs'), join(cwd, 'cron.mjs'));
  expect(await inExample`node cron.mjs`).toMatchObject({ stdout: 'Sent 1, 0 left.', stderr: '' });

  await writeFile(join(cwd, '.env'), 'FROM_THE_FILE=1\n');
  await cp(join(import.meta.dirname, 'host.cjs'), join(cwd, 'host.cjs'));
  const { before, during, required } = JSON.parse((await inExample`node host.cjs`).stdout);
  expect(during).toEqual(before);
  // Anything else would fail the build of a host that bundles the package.
  expect(required.filter((name) => !isBuiltin(name))).toEqual([]);
});
