import { isOutdeckError } from '@/lib/domain/errors';
import { migrateFleet } from '@/lib/operations/schema';
import { withOptionNames } from './host-log';
import { migrations } from './migrations';
import { databaseOptions, drainOptions, fleetOf, outboxOptions, readOptions } from './options';
import { RunningWorker } from './running';
import type { DatabaseOptions, MigrateResult, Relay, RelayOptions } from './types';
import { Worker } from './worker';

export type * from './types';

function rethrow(error: unknown): never {
  if (isOutdeckError(error)) {
    error.message = withOptionNames(error.message);
    error.stack &&= withOptionNames(error.stack);
  }
  throw error;
}

/** Creates or upgrades the schema `outdeck`. Any number of processes may call it at every start. */
export async function migrate(options: DatabaseOptions | RelayOptions): Promise<MigrateResult> {
  const fleet = fleetOf(readOptions('migrate', databaseOptions, options));
  const [migrated] = await migrateFleet(fleet, migrations, undefined, (text) => fleet.log.info(text))
    .catch(rethrow)
    .finally(() => fleet.close());
  return { applied: migrated?.applied ?? [] };
}

/**
 * Starts relaying in this process. It rejects for a fault that waiting cannot fix, such as a bad option or a missing
 * migration. If Postgres or Redis is down, the relay logs that and goes on when it is back.
 */
export async function startRelay(options: RelayOptions): Promise<Relay> {
  const checked = readOptions('startRelay', outboxOptions, options);
  const worker = new Worker(fleetOf(checked));
  await worker.checkSetUp().catch((error: unknown) => worker.fleet.close().then(() => rethrow(error)));
  const running = new RunningWorker(worker, checked);
  return {
    drain: async (limits) => running.drain(readOptions('drain', drainOptions, limits).limit).catch(rethrow),
    stop: async () => void (await running.stop()),
  };
}
