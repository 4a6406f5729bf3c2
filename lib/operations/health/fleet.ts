import pTimeout from 'p-timeout';
import { z } from 'zod';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { fleetEntryShape, outboxLabelShape } from '@/lib/domain/health';
import { assertSchemaCurrent } from '@/lib/store/migrations';
import { operation } from '../operation';
import type { Fleet, Outbox } from '../outbox';
import { type Checkup, checkUp } from './status';

const WAIT_MS = 1_000;
const LATE_ANSWER_KEPT_MS = 90_000;

/**
 * Checks an outbox without letting a slow one hold up its neighbours. One that has just been slow is not waited
 * for: it gives its last answer, or nothing yet, while the next is being fetched.
 */
async function checkUpOrSkip(outbox: Outbox): Promise<Checkup | undefined> {
  const cache = outbox.health;
  if (cache.late && Date.now() - cache.late.at > LATE_ANSWER_KEPT_MS)
    Object.assign(cache, { isSlow: false, late: undefined });

  const startedAt = Date.now();
  cache.running ??= checkUp(outbox)
    .then((checkup) => {
      cache.isSlow = Date.now() - startedAt > WAIT_MS;
      cache.late = cache.isSlow ? { checkup, at: Date.now() } : undefined;
      return checkup;
    })
    .finally(() => {
      cache.running = undefined;
    });
  const answer = cache.running.catch((error: unknown) => void outbox.log.error({ err: error }, 'status failed'));
  const checkup = cache.isSlow ? undefined : await pTimeout(answer, { milliseconds: WAIT_MS, message: false });
  if (!checkup && cache.running !== undefined) cache.isSlow = true;
  return checkup ?? cache.late?.checkup;
}

/** One entry for each outbox, in order. A lone outbox holds up no other, and so is waited for. */
export function checkFleet({ outboxes }: Fleet): Promise<(Checkup | undefined)[]> {
  return Promise.all(outboxes.map((outbox) => (outboxes.length === 1 ? checkUp(outbox) : checkUpOrSkip(outbox))));
}

function labelOf({ name, environment }: Outbox): z.infer<typeof outboxLabelShape> {
  return { name, environment: environment ?? null };
}

export const outboxes = operation('viewer')
  .route({ method: 'GET', path: '/outboxes', summary: 'Name the outboxes', tags: ['Health'] })
  .output(z.object({ items: z.array(outboxLabelShape), demo: z.boolean() }))
  .handler(({ context }) => ({
    items: context.fleet.outboxes.map(labelOf),
    demo: context.fleet.outboxes.some(({ demo }) => demo !== undefined),
  }));

export const fleet = operation('viewer')
  .route({ method: 'GET', path: '/fleet', summary: 'The status of every outbox', tags: ['Health'] })
  .output(z.object({ items: z.array(fleetEntryShape) }))
  .handler(async ({ context }) => {
    const checkups = await checkFleet(context.fleet);
    const items = context.fleet.outboxes.map((outbox, index) => ({
      ...labelOf(outbox),
      status: checkups[index]?.status ?? null,
    }));
    return { items };
  });

const READY_DEADLINE_MS = 3_000;

/**
 * The console is ready when people can sign in. It is needed most while Redis or an outbox is down, so those do not
 * count. Anyone may ask, and so the answer holds a code and no address.
 */
export async function webReadiness({ home }: Fleet): Promise<{ ready: boolean; code?: string }> {
  try {
    const message = new OutdeckError('POSTGRES_UNAVAILABLE', 'Postgres did not answer.');
    await pTimeout(assertSchemaCurrent(home), { milliseconds: READY_DEADLINE_MS, message });
    return { ready: true };
  } catch (error) {
    return { ready: false, code: isOutdeckError(error) ? error.code : 'INTERNAL' };
  }
}
