import pTimeout from 'p-timeout';
import { z } from 'zod';
import { fleetEntryShape, outboxLabelShape } from '@/lib/domain/health';
import { operation } from '../operation';
import type { Fleet, Outbox } from '../outbox';
import { type Checkup, checkUp } from './status';

interface Watch {
  running?: Promise<Checkup>;
  /** Set once the running check has used up a caller's patience, and kept until one is quick again. */
  slow?: boolean;
  late?: { checkup: Checkup; at: number };
}

const PATIENCE_MS = 1_000;
const LATE_ANSWER_KEPT_MS = 90_000;
const watches = new WeakMap<Outbox, Watch>();

/**
 * Checks an outbox without letting a slow one hold up its neighbours. One that has just been slow is not waited
 * for: it gives its last answer, or nothing yet, while the next is being fetched.
 */
async function promptCheckUp(outbox: Outbox): Promise<Checkup | undefined> {
  const watch = watches.get(outbox) ?? {};
  watches.set(outbox, watch);
  if (watch.late && Date.now() - watch.late.at > LATE_ANSWER_KEPT_MS)
    Object.assign(watch, { slow: false, late: undefined });

  const startedAt = Date.now();
  watch.running ??= checkUp(outbox)
    .then((checkup) => {
      watch.slow = Date.now() - startedAt > PATIENCE_MS;
      watch.late = watch.slow ? { checkup, at: Date.now() } : undefined;
      return checkup;
    })
    .finally(() => {
      watch.running = undefined;
    });
  const answer = watch.running.catch((error: unknown) => void outbox.log.error({ err: error }, 'status failed'));
  const checkup = watch.slow ? undefined : await pTimeout(answer, { milliseconds: PATIENCE_MS, message: false });
  if (!checkup && watch.running !== undefined) watch.slow = true;
  return checkup ?? watch.late?.checkup;
}

/** One entry for each outbox, in order. A lone outbox holds up no other, and so is waited for. */
export function checkFleet({ outboxes }: Fleet): Promise<(Checkup | undefined)[]> {
  return Promise.all(outboxes.map((outbox) => (outboxes.length === 1 ? checkUp(outbox) : promptCheckUp(outbox))));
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
