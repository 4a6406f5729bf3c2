import { setTimeout as sleep } from 'node:timers/promises';
import { OutdeckError } from '@/lib/domain/errors';
import { isProduction } from '@/lib/domain/reset';
import { relayingDatabases } from '@/lib/queue/relay/databases';
import { type Binding, readBinding } from '@/lib/store/relay/binding';
import type { Outbox } from '../outbox';
import { canAskRedis } from './lanes';

const LOOK_AGAIN_MS = 250;

/**
 * When a worker of another database last looked at this Redis, or 0 if none has lately. If this database alone is
 * labelled production, it is taken for the original, and the others do not count.
 */
async function lastSeenOthers({ redis, environment }: Outbox, { outboxId, server }: Binding): Promise<number> {
  const all = await relayingDatabases(redis, outboxId);
  const isOursProduction = isProduction(environment) || all.some((one) => one.server === server && one.isProduction);
  const others = all.filter((one) => one.server !== server && (one.isProduction || !isOursProduction));
  return Math.max(0, ...others.map(({ signedMs }) => signedMs));
}

/**
 * A database and its copy share the jobs of the events from before the copy. If one deleted those that have not run,
 * the other would take them for removed on purpose, and never send them again.
 */
export async function refuseBesideCopy(outbox: Outbox, doing: string): Promise<void> {
  // Without Redis no job can be deleted, and the caller has its own answer to that.
  if (!(await canAskRedis(outbox))) return;
  const binding = await readBinding(outbox.db);
  const first = await lastSeenOthers(outbox, binding);
  // A database that was just restarted or replaced looks like another one. Its old entry expires, and a live one is renewed.
  for (let latest = first; latest > 0; latest = await lastSeenOthers(outbox, binding)) {
    if (latest > first)
      throw new OutdeckError(
        'CONFLICT',
        `A copy of this database, or its original, relays to the same Redis, and ${doing} could delete jobs that it still needs. ` +
          'Nothing was deleted. Give the copy its own Redis, or set OUTDECK_ENVIRONMENT=production on the original alone.',
      );
    await sleep(LOOK_AGAIN_MS);
  }
}
