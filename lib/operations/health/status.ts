import pTimeout from 'p-timeout';
import { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import type { Finding } from '@/lib/domain/findings';
import { isRunning, type Status, statusShape } from '@/lib/domain/health';
import { textShape } from '@/lib/domain/text';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { condensed, diagnose } from './diagnose';
import { unreadable } from './diagnose/postgres';
import { type Observation, observe } from './observe';

export interface Checkup {
  status: Status;
  /** Every finding, before those of one kind are condensed for the status. */
  findings: Finding[];
  /** Undefined where the outbox is unreadable. */
  seen?: Observation;
}

/** A frozen server, or a network that drops packets, gives no error of its own. */
const DEADLINE_MS = 9_000;

/** Reads nothing through Prisma, which would take as long to load as the rest of `outdeck status` takes. */
export async function checkUp(outbox: Outbox): Promise<Checkup> {
  const silence = `Postgres at ${outbox.db.address} did not answer within ${DEADLINE_MS / 1000} s.`;
  try {
    const message = new OutdeckError('POSTGRES_UNAVAILABLE', silence);
    const seen = await pTimeout(observe(outbox), { milliseconds: DEADLINE_MS, message });
    const findings = diagnose(seen);
    const status: Status = {
      ...seen.totals,
      ...seen.finish,
      inTables: seen.inTables?.pending ?? 0,
      outbox: outbox.name,
      at: seen.now.toISOString(),
      findings: condensed(outbox.name, findings),
      readable: true,
      workers: seen.workers.filter(isRunning).length,
    };
    return { status, findings, seen };
  } catch (error) {
    const unknown = { pending: null, stuck: null, sent: null, lagSeconds: null, consumerLagSeconds: null };
    const findings = [unreadable(outbox.name, error)];
    return {
      findings,
      status: { ...unknown, outbox: outbox.name, at: new Date().toISOString(), findings, readable: false },
    };
  }
}

export const status = outboxOperation('viewer', { needsSchema: false })
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/status',
    summary: 'Counts, lag and what is wrong',
    tags: ['Health'],
  })
  .input(
    z.object({
      ...outboxInput,
      queue: textShape(255).optional().describe('A queue whose findings are never condensed with those of others'),
    }),
  )
  .output(statusShape)
  .handler(async ({ input: { queue }, context: { outbox } }) => {
    const { status, findings } = await checkUp(outbox);
    return queue ? { ...status, findings: condensed(outbox.name, findings, queue) } : status;
  });
