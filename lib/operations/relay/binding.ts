import { setTimeout as sleep } from 'node:timers/promises';
import { OutdeckError } from '@/lib/domain/errors';
import { WATCHED_WITHIN_MS } from '@/lib/queue/relay/databases';
import { addMarker, hasMarker, placeOf, RUN_ID_PREFIX, runOf } from '@/lib/queue/relay/marker';
import { type Binding, bindFirst, readBinding, rememberAddresses } from '@/lib/store/relay/binding';
import type { Outbox } from '../outbox';

// An outbox and its Redis share a random marker. A Redis that has the marker is the right one under any name. A Redis
// without the marker lost its data if its address is a known one. At any other address it is a different Redis.

export function isVerified(outbox: Outbox, marker: string | null): boolean {
  return outbox.redis.verifiedMarker === marker;
}

/** Reads where the outbox relays to. After it, `redis.prefixOf` is up to date. */
export async function loadBinding({ db, redis }: Outbox): Promise<Binding> {
  const binding = await readBinding(db);
  redis.queuePrefixes = new Map(binding.queuePrefixes);
  return binding;
}

export async function namesOfRedis({ redis }: Outbox): Promise<string[]> {
  const run = await runOf(redis);
  return run ? [placeOf(redis), run] : [placeOf(redis)];
}

export function describeBinding({ addresses, prefix }: Pick<Binding, 'addresses' | 'prefix'>): string {
  return `Redis at ${addresses.find((address) => !address.startsWith(RUN_ID_PREFIX))} with the prefix "${prefix}"`;
}

function moved(outbox: Outbox, binding: Binding): OutdeckError {
  outbox.redis.verifiedMarker = undefined;
  const given = `Redis at ${placeOf(outbox.redis)} with the prefix "${outbox.redis.prefix}"`;
  return new OutdeckError(
    'REDIS_MOVED',
    `This outbox relays to ${describeBinding(binding)}, but this process was given another: ${given}. It sends nothing. ` +
      'Correct REDIS_URL and OUTDECK_PREFIX or, if the outbox really is moving, run: outdeck confirm-move',
  );
}

/** Two networks can each have a `redis:6379`. If a worker still sees the marker that this Redis lacks, they are two. */
async function isWatchedElsewhere(outbox: Outbox, binding: Binding, marker: string): Promise<boolean> {
  if ((binding.watchedAgoMs ?? WATCHED_WITHIN_MS) >= WATCHED_WITHIN_MS) return false;
  await sleep(WATCHED_WITHIN_MS);
  const { watchedAgoMs } = await readBinding(outbox.db);
  return (
    (watchedAgoMs ?? WATCHED_WITHIN_MS) < WATCHED_WITHIN_MS &&
    !(await hasMarker(outbox.redis, binding.outboxId, marker))
  );
}

/**
 * Throws REDIS_MOVED unless this process has the outbox's own Redis, and gives the marker.
 * With `bind`, which only relaying uses, an outbox that has no Redis yet takes this one; without, that gives null.
 */
export async function requireOwnRedis(outbox: Outbox, { bind = false } = {}): Promise<string | null> {
  const { db, redis } = outbox;
  const binding = await loadBinding(outbox);
  const { marker } = binding;
  // Asked also of an outbox without a marker, so that a Redis that is down shows as such.
  const isMarked = await hasMarker(redis, binding.outboxId, marker ?? '');
  if (marker === null) {
    if (!bind) return null;
    await bindFirst(db, redis.prefix, await namesOfRedis(outbox));
    return requireOwnRedis(outbox);
  }
  if (binding.prefix !== redis.prefix) throw moved(outbox, binding);
  if (isMarked && isVerified(outbox, marker)) return marker;

  const names = await namesOfRedis(outbox);
  const unknown = names.filter((name) => !binding.addresses.includes(name));
  if (!isMarked) {
    if (unknown.length === names.length) throw moved(outbox, binding);
    const isSameRun = names.some((name) => name.startsWith(RUN_ID_PREFIX) && !unknown.includes(name));
    if (!isSameRun && !isVerified(outbox, marker) && (await isWatchedElsewhere(outbox, binding, marker)))
      throw moved(outbox, binding);
    await addMarker(redis, binding.outboxId, marker);
  }
  if (unknown.length > 0) await rememberAddresses(db, marker, names);
  redis.verifiedMarker = marker;
  return marker;
}
