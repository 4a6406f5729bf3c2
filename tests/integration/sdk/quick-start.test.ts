import { existsSync } from 'node:fs';
import { cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { expect, inject, onTestFinished, test } from 'vitest';
import { blocksOf } from '../../support/markdown';
import { testOutbox } from '../../support/outbox';
import { scratchDirectory } from '../../support/scratch';

test('the quick start, followed as written, delivers an event and leaves no drift', { timeout: 400_000 }, async () => {
  const t = await testOutbox({ migrated: false });
  const home = scratchDirectory('quick-start');
  onTestFinished(() => rm(home, { recursive: true, force: true }));
  const project = join(home, 'shop');

  // In place of the page's first step: the packed SDK, and this run's build of the command line.
  await execa`npm pack ./lib/sdk --pack-destination ${home}`;
  await writeFile(join(home, 'outdeck'), `#!/bin/sh\nexec node '${inject('cli')}' "$@"\n`, { mode: 0o755 });
  const options = {
    cwd: project,
    env: {
      PATH: `${home}:${process.env.PATH}`,
      DATABASE_URL: undefined,
      REDIS_URL: undefined,
      NODE_ENV: undefined,
      CHECKPOINT_DISABLE: '1',
      npm_config_prefer_offline: 'true',
      npm_config_audit: 'false',
      npm_config_local_prefix: undefined,
    },
    stdin: 'ignore',
  };
  const shell = (script, more) => execa('sh', ['-ec', script.replaceAll('~/', `${home}/`)], { ...options, ...more });

  let printed = '';
  for (const { language, title, text } of blocksOf('docs/quick-start.md')) {
    if (language !== 'sh') {
      await mkdir(dirname(join(project, title)), { recursive: true });
      await writeFile(
        join(project, title),
        text.replace(/^(\w+_URL)=.*/gm, (_, name) => `${name}=${t.env[name]}`),
      );
    } else if (!title) {
      await shell(text);
    } else if (title.endsWith('terminal')) {
      const terminal = shell(text, { detached: true, reject: false });
      terminal.stdout.on('data', (chunk) => {
        printed += chunk;
      });
      onTestFinished(() => process.kill(-terminal.pid, 'SIGKILL') && terminal);
    }
  }

  await expect.poll(() => printed).toContain('Order 1 is paid.');
  await expect.poll(() => t.sql('SELECT "paidCents" FROM "Order"')).toEqual([{ paidCents: 1400 }]);
  await expect.poll(() => t.sql('SELECT "refundedCents" FROM "Order"')).toEqual([{ refundedCents: 1400 }]);
  expect(existsSync(join(project, 'node_modules/next'))).toBe(false);
  expect((await shell('npx prisma migrate dev')).stdout).toContain('Already in sync');

  const required = await shell(`node --no-experimental-require-module -p "typeof require('outdeck-sdk').emit"`);
  expect(required.stdout).toBe('function');
  await cp(join(import.meta.dirname, 'types'), project, { recursive: true });
  const types = ['--typeRoots', join(process.cwd(), 'node_modules/@types')];
  await execa('tsc', ['-p', project, ...types], { preferLocal: true });
});
