import { cp, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { scratchDirectory } from '../support/scratch';

/** Stands in for an npm that, like the real one, goes on after Ctrl-C. It ends when the file `go` exists. */
const SLOW_NPM = `#!/bin/sh
trap '' INT TERM
echo $$ >> installs
until [ -e go ]; do sleep 0.02; done
mkdir node_modules`;

async function freshClone() {
  const root = scratchDirectory('clone');
  await cp(join(import.meta.dirname, '../../scripts/steps.js'), join(root, 'scripts/steps.mjs'));
  await mkdir(join(root, 'bin'));
  await writeFile(join(root, 'bin/npm'), SLOW_NPM, { mode: 0o755 });
  await writeFile(join(root, 'installs'), '');
  const finish = () => writeFile(join(root, 'go'), '');
  const started = [];
  onTestFinished(async () => {
    await finish();
    await Promise.all(started);
    await rm(root, { recursive: true, force: true });
  });
  return {
    finish,
    installs: async () => (await readFile(join(root, 'installs'), 'utf8')).split('\n').filter(Boolean),
    install() {
      const env = { PATH: [join(root, 'bin'), process.env.PATH].join(delimiter) };
      const script = `import('./scripts/steps.mjs').then((steps) => steps.install())`;
      started.push(execa(process.execPath, ['-e', script], { cwd: root, env, reject: false }));
      return started.at(-1);
    },
  };
}

test('a second start names the one that is installing, and a later one installs nothing', async () => {
  const clone = await freshClone();
  const first = clone.install();
  await expect.poll(clone.installs).toHaveLength(1);
  expect(await clone.install()).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`Process ${first.pid} is still installing`),
  });

  await clone.finish();
  expect([(await first).exitCode, (await clone.install()).exitCode]).toEqual([0, 0]);
  expect(await clone.installs()).toHaveLength(1);
});

test('Ctrl-C ends the install too, and the next start does it again', async () => {
  const clone = await freshClone();
  const first = clone.install();
  await expect.poll(clone.installs).toHaveLength(1);
  first.kill('SIGINT');
  expect((await first).exitCode).toBe(130);
  const [pid] = await clone.installs();
  // An orphan stays a zombie where the first process of a container reaps none.
  const state = () => readFile(`/proc/${pid}/status`, 'utf8').catch(() => 'State: gone');
  await expect.poll(state).toMatch(/State:\s+(Z|gone)/);

  await clone.finish();
  expect((await clone.install()).exitCode).toBe(0);
  expect(await clone.installs()).toHaveLength(2);
});
