import { once } from 'node:events';
import type { Command } from 'commander';
import { isOutdeckError } from '@/lib/domain/errors';
import { packageRoot } from '@/lib/runtime/package-root';
import type { WebRuntime } from '@/lib/runtime/web';
import { stopSignal } from '../operate';

/** A wrong schema stops the start. A database that is down does not: the console says so until it is back. */
async function checkHome({ fleet }: WebRuntime): Promise<{ setupPath?: string | undefined }> {
  const { requireCurrentSchema } = await import('@/lib/operations/schema');
  const { setupLinkPath } = await import('@/lib/operations/people/create');
  try {
    await requireCurrentSchema(fleet.home);
    return { setupPath: await setupLinkPath(fleet.home) };
  } catch (error) {
    if (!isOutdeckError(error, 'POSTGRES_UNAVAILABLE')) throw error;
    fleet.log.error({ err: error }, 'nobody can sign in until Postgres is back');
    return {};
  }
}

async function serve(runtime: WebRuntime, stop: AbortSignal): Promise<void> {
  const { consoleUrl } = await import('@/lib/runtime/settings/web');
  const { readAlertPolicy } = await import('@/lib/runtime/settings/monitoring');
  const policy = await readAlertPolicy(process.env);
  const { setupPath } = await checkHome(runtime);
  const { startWebServer } = await import('@/lib/api/server');
  const server = await startWebServer(runtime, packageRoot);
  try {
    const alerts = policy && (await import('@/worker/alerts')).runAlerts(runtime.fleet, policy, stop);
    const url = consoleUrl(runtime.settings);
    console.log(`The console is at ${url}`);
    if (setupPath) console.log(`There is no admin yet. Become the first with this one-time link:\n${url}${setupPath}`);
    if (!stop.aborted) await once(stop, 'abort');
    await alerts;
  } finally {
    await server.stop();
  }
}

export function registerWeb(program: Command): void {
  program
    .command('web')
    .description('serve the console and the HTTP API, until signalled')
    .addHelpText(
      'after',
      '\nNeeds DATABASE_URL, REDIS_URL and OUTDECK_SECRET. Listens on HOST (127.0.0.1) and PORT (3000).',
    )
    .action(async () => {
      const stop = stopSignal();
      // React and Next.js choose their builds by this when they load.
      Object.assign(process.env, { NODE_ENV: 'production' });
      const { openWebRuntime } = await import('@/lib/runtime/web');
      const runtime = openWebRuntime(process.env);
      await serve(runtime, stop).finally(() => runtime.fleet.close());
    });
}
