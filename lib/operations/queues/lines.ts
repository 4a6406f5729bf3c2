import { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import { queueNameProblem } from '@/lib/domain/jobs';
import { type HeldKeys, heldKeysShape, tenantsShape } from '@/lib/domain/lines';
import { type Masks, masksFor } from '@/lib/domain/payloads/mask';
import { countWaiting, readStoredHeads } from '@/lib/store/lines/held-keys';
import { readTenants } from '@/lib/store/lines/tenants';
import { readQueueSettings } from '@/lib/store/queue-controls';
import { readMessages } from '@/lib/store/search/rows';
import { searching } from '@/lib/store/search/scope';
import { shared } from '../health/sharing';
import { type JobHold, readJobHolds } from '../held-keys';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { nameMeant, nameShape, path, tags } from './target';

const LISTED_KEYS = 50;
const EXAMINED_KEYS = 1_000;
const EXAMINED_JOBS = 200;
/** Every job holds its key while it runs. Those that are quick would only flicker through the list. */
const BRIEF_MS = 2_000;

async function readHeldKeys(outbox: Outbox, queue: string, masks: Masks): Promise<HeldKeys> {
  const hasLists = !queueNameProblem(queue) && (await readQueueSettings(outbox.db, queue)).ordered;
  const inRedis = hasLists ? await readJobHolds(outbox, queue, EXAMINED_JOBS) : { holds: [], complete: true };
  const { holds, complete } = inRedis instanceof OutdeckError ? { holds: [], complete: false } : inRedis;
  return searching(outbox.db, masks, async ({ db, now }) => {
    const stored = await readStoredHeads(db, queue, EXAMINED_KEYS);
    const lasting = holds.filter(({ hold, since }) => hold !== 'running' || Number(now) - Number(since) >= BRIEF_MS);
    // Where both hold a key, the message in Postgres needs a person, and so is the one to show.
    const byKey = new Map<string, JobHold>(lasting.map((hold) => [hold.key, hold]));
    for (const head of stored) byKey.set(head.key, { ...head, behind: 0 });
    const heads = [...byKey.values()].sort((a, b) => Number(a.since) - Number(b.since)).slice(0, LISTED_KEYS);

    const counts = await countWaiting(db, queue, heads);
    const messages = await readMessages(
      db,
      heads.map(({ id }) => id),
      masks,
    );
    const items = heads.flatMap(({ id, hold, since, behind }, at) => {
      const [message, count] = [messages.find((own) => own.id === id), counts[at]];
      if (!message?.key || !count) return [];
      return {
        key: message.key,
        hold,
        since: since.toISOString(),
        waiting: { ...count, count: count.count + behind },
        message,
      };
    });
    return {
      items,
      complete: complete && byKey.size <= LISTED_KEYS,
      redisError: inRedis instanceof OutdeckError ? inRedis.message : null,
    };
  });
}

const input = z.object({ ...outboxInput, queue: nameShape });

export const keys = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: `${path}/{queue}/keys`,
    summary: "List a queue's held keys, and what holds each",
    tags,
  })
  .input(input)
  .output(heldKeysShape)
  .handler(async ({ input, context: { outbox, actor } }) => {
    const [queue, masks] = [await nameMeant(outbox.db, 'queue', input.queue), masksFor(outbox, actor)];
    return shared(outbox, `keys ${masks.length} ${queue}`, () => readHeldKeys(outbox, queue, masks));
  });

export const tenants = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: `${path}/{queue}/tenants`,
    summary: "List a queue's largest tenants and its paused ones",
    tags,
  })
  .input(input)
  .output(tenantsShape)
  .handler(async ({ input, context: { outbox, actor } }) => {
    const [queue, masks] = [await nameMeant(outbox.db, 'queue', input.queue), masksFor(outbox, actor)];
    return shared(outbox, `tenants ${JSON.stringify([queue, masks.length > 0 && actor.name])}`, () =>
      searching(outbox.db, masks, (scope) => readTenants(scope, queue, actor.name)),
    );
  });
