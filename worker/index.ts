import { hostname } from 'node:os';
import type { Actor } from '@/lib/domain/actors';
import type { Fleet, Outbox } from '@/lib/operations/outbox';
import { resetOutbox } from '@/lib/operations/reset';
import { drainOptions } from '@/lib/operations/scheduled-drain';
import { migrateFleet, requireCurrentSchema } from '@/lib/operations/schema';
import { applySubscriptions } from '@/lib/operations/subscriptions/apply';
import { rethrow } from './host-log';
import { migrations } from './migrations';
import { applyOptions, databaseOptions, fleetOf, outboxOptions, readOptions } from './options';
import { RunningWorker } from './running';
import { testKit } from './test-kit';
import type {
  ApplyOptions,
  ApplyResult,
  DatabaseOptions,
  MigrateResult,
  Relay,
  RelayOptions,
  ResetResult,
  Subscriptions,
  TestKit,
} from './types';
import { Worker } from './worker';

export type * from './types';

function using<Result>(fleet: Fleet, work: (outbox: Outbox) => Promise<Result>): Promise<Result> {
  return work(fleet.outbox('default'))
    .catch(rethrow)
    .finally(() => fleet.close());
}

/** Who the audit log names. Whoever holds the database URL can do anything, as on the command line. */
const actor = (): Actor => ({ kind: 'cli', name: `outdeck-relay@${hostname()}`, role: 'admin' });

/** Creates or upgrades the schema `outdeck`. Any number of processes may call it at every start. */
export async function migrate(options: DatabaseOptions | RelayOptions): Promise<MigrateResult> {
  const fleet = fleetOf(readOptions('migrate', databaseOptions, options));
  const [migrated] = await using(fleet, () =>
    migrateFleet(fleet, migrations, undefined, (text) => fleet.log.info(text)),
  );
  return { applied: migrated?.applied ?? [] };
}

/**
 * Makes routes and settings what `subscriptions` says, as YAML text or as an object, in one transaction. Any number of
 * processes may call it at every start.
 */
export async function apply(
  options: RelayOptions,
  subscriptions: Subscriptions | string,
  how?: ApplyOptions,
): Promise<ApplyResult> {
  const choices = readOptions('apply', applyOptions, how);
  return using(fleetOf(readOptions('apply', outboxOptions, options)), async (outbox) => {
    await requireCurrentSchema(outbox.db);
    const { changes, warnings } = await applySubscriptions(outbox, actor(), { ...choices, file: subscriptions });
    for (const warning of warnings) outbox.log.warn(warning);
    return { changes, warnings };
  });
}

/** Empties the outbox and removes its jobs from Redis, for development and tests. Routes and settings stay. */
export async function reset(options: RelayOptions): Promise<ResetResult> {
  return using(fleetOf(readOptions('reset', outboxOptions, options)), async (outbox) => {
    await requireCurrentSchema(outbox.db);
    return resetOutbox(outbox, actor());
  });
}

/**
 * Starts relaying in this process. It rejects for a fault that waiting cannot fix, such as a bad option or a missing
 * migration. If Postgres or Redis is down, the relay logs that and goes on when it is back.
 */
export async function startRelay(options: RelayOptions): Promise<Relay> {
  const checked = readOptions('startRelay', outboxOptions, options);
  const worker = new Worker(fleetOf(checked, { isRelay: true }));
  await worker.checkSetUp().catch((error: unknown) => worker.fleet.close().then(() => rethrow(error)));
  const running = new RunningWorker(worker, checked);
  return {
    drain: async (given) => running.drain(readOptions('drain', drainOptions, given)).catch(rethrow),
    stop: async () => void (await running.stop()),
  };
}

/** Connects the helpers for an application's tests. They work beside the application's own relay, or without one. */
export async function startTestKit(options: RelayOptions): Promise<TestKit> {
  const fleet = fleetOf(readOptions('startTestKit', outboxOptions, options));
  await requireCurrentSchema(fleet.outbox('default').db).catch((error: unknown) =>
    fleet.close().then(() => rethrow(error)),
  );
  return testKit(fleet, actor());
}
