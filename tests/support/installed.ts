import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import getPort from 'get-port';
import { expect, onTestFinished } from 'vitest';
import { testOutbox } from './outbox';
import { scratchDirectory } from './scratch';

export const checkout = join(import.meta.dirname, '../..');

/** An empty folder outside the checkout, and a way to run commands there. */
export function folderOutside() {
  const cwd = scratchDirectory('installed');
  onTestFinished(() => rm(cwd, { recursive: true, force: true, maxRetries: 5 }));
  // npm tells its scripts about their project through npm_ variables, which would lead back into the checkout.
  const outside = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_ENV$)/.test(name)));
  return { cwd, env: outside, run: execa({ cwd, env: outside, extendEnv: false }) };
}

/** Installs Outdeck into an empty project outside the checkout, and uses it through npx as a user would. */
export async function expectWorkingInstall(specifierIn) {
  const { cwd, run } = folderOutside();
  await writeFile(join(cwd, 'package.json'), '{ "private": true }');
  await run('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', await specifierIn(cwd, run)]);

  const t = await testOutbox({ migrated: false });
  const port = await getPort({ host: '127.0.0.1' });
  const settings = { ...t.env, PORT: port, OUTDECK_SECRET: 's'.repeat(32) };
  await writeFile(
    join(cwd, '.env'),
    Object.entries(settings)
      .map((pair) => `${pair.join('=')}\n`)
      .join(''),
  );
  await run`npx --no outdeck migrate`;

  function start(command) {
    const child = run('npx', ['--no', 'outdeck', command], { detached: true, reject: false, all: true });
    let printed = '';
    child.all.on('data', (chunk) => {
      printed += chunk;
    });
    onTestFinished(async () => {
      if (child.exitCode === null) process.kill(-child.pid, 'SIGTERM');
      await child;
    });
    return () => printed;
  }

  start('worker');
  await t.enqueue('orders', { n: 1 });
  await expect.poll(() => t.jobs('orders')).toMatchObject([{ data: { n: 1 } }]);

  await expect.poll(start('web')).toContain('The console is at');
  const page = await (await fetch(`http://127.0.0.1:${port}/sign-in`)).text();
  const stylesheets = [...page.matchAll(/href="([^"]+\.css[^"]*)"/g)].map(
    ([, path]) => `http://127.0.0.1:${port}${path}`,
  );
  const styles = await Promise.all(stylesheets.map(async (url) => (await fetch(url)).text()));
  expect(styles.join()).toContain('.flex{display:flex}');
  const { token } = JSON.parse((await run`npx --no outdeck token create --name check --role viewer --json`).stdout);
  const status = await fetch(`http://127.0.0.1:${port}/api/v1/outboxes/default/status`, {
    headers: { authorization: `Bearer ${token}` },
  });
  expect(await status.json()).toMatchObject({ sent: 1 });

  const demo = start('demo');
  await expect.poll(demo, { timeout: 120_000 }).toMatch(/The demo is running[\s\S]*http:\S+\/sign-in/);
}
