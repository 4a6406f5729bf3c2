import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { positiveDurationShape } from '@/lib/domain/durations';
import { OutdeckError } from '@/lib/domain/errors';
import { secondsShape } from '@/lib/domain/outbox-settings';
import { describeShortening, type Retention, retentionShape, shorteningShape } from '@/lib/domain/retention';
import {
  describeStop,
  needsDecision,
  requireNoEarlierEnd,
  requireUnchanged,
  SEEN_HELP,
  type Stop,
  stopShape,
} from '@/lib/domain/seen';
import { reasonShape, topicPatternShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import { databaseNow } from '@/lib/store/clock';
import type { Database, Transaction } from '@/lib/store/database';
import { endHold, readHold, readPolicy, readRetention, saveHold } from '@/lib/store/retention/policy';
import { lockSettings } from '@/lib/store/settings';
import { outboxInput, outboxOperation } from '../operation';
import { changeRule, countShortening, planPolicy, type RuleChange, ruleChangeShape } from './periods';
import { prune } from './prune';

const path = '/outboxes/{outbox}/retention';
const tags = ['Retention'];
const ON_HOLD = 'put retention on hold';

const outcomeShape = retentionShape.extend({
  shortening: shorteningShape.optional().describe('Given by a dry run of a change that shortens a period'),
});

const releaseShape = z.object({
  reason: reasonShape.optional(),
  seen: stopShape.nullable().optional().describe(SEEN_HELP),
});
const holdShape = releaseShape.extend({
  for: positiveDurationShape.optional().describe('Such as 3d. Left out, the hold has no end'),
});

/** Gives the present hold, provided that it is the one that the caller saw. */
async function lockHold(tx: Transaction, seen: Stop | null | undefined): Promise<Stop | null> {
  await lockSettings(tx, 'retention');
  const current = await readHold(tx);
  if (current) requireUnchanged(seen, current, `Meanwhile ${describeStop(current, ON_HOLD)}`);
  return current;
}

async function startHold(tx: Transaction, actor: Actor, change: z.output<typeof holdShape>): Promise<void> {
  const { reason, seen } = change;
  const current = await lockHold(tx, seen);
  const until = change.for === undefined ? null : new Date((await databaseNow(tx)).getTime() + change.for);
  requireNoEarlierEnd(seen, current, until, ON_HOLD);
  await saveHold(tx, actor.name, reason, until);
  await recordAudit(tx, actor, { action: 'retention.hold', target: 'all topics', reason, detail: { until } });
}

async function releaseHold(tx: Transaction, actor: Actor, change: z.output<typeof releaseShape>): Promise<void> {
  if (!(await lockHold(tx, change.seen))) throw new OutdeckError('CONFLICT', 'Retention is not on hold.');
  await endHold(tx);
  await recordAudit(tx, actor, { action: 'retention.release', target: 'all topics', reason: change.reason });
}

async function commitAndRead(db: Database, change: (tx: Transaction) => Promise<void>): Promise<Retention> {
  await db.transaction(change);
  return readRetention(db);
}

async function tryRule(db: Database, actor: Actor, change: RuleChange): Promise<z.output<typeof outcomeShape>> {
  if (change.dryRun || !change.seen) {
    const policy = await readPolicy(db);
    const shortening = await countShortening(db, policy, planPolicy(policy, change), [change.pattern ?? '*']);
    if (change.dryRun) return { ...(await readRetention(db)), ...policy, shortening };
    if (shortening?.deleted)
      throw needsDecision(describeShortening(shortening), 'To go on, send detail.seen back as "seen".', policy);
  }
  return commitAndRead(db, (tx) => changeRule(tx, actor, change));
}

const get = outboxOperation('viewer')
  .route({ method: 'GET', path, summary: 'Read the retention policy, its last pass and the size of the history', tags })
  .input(z.object(outboxInput))
  .output(retentionShape)
  .handler(({ context: { outbox } }) => readRetention(outbox.db));

const set = outboxOperation('admin')
  .route({ method: 'PUT', path, summary: 'Set how long history is kept, for all topics or for a pattern', tags })
  .input(ruleChangeShape.extend({ ...outboxInput, keep: secondsShape }))
  .output(outcomeShape)
  .handler(({ input, context: { outbox, actor } }) => tryRule(outbox.db, actor, { ...input, keepSeconds: input.keep }));

const unset = outboxOperation('admin')
  .route({ method: 'POST', path: `${path}/unset`, summary: "Remove a pattern's own retention period", tags })
  .input(ruleChangeShape.extend({ ...outboxInput, pattern: topicPatternShape }))
  .output(outcomeShape)
  .handler(({ input, context: { outbox, actor } }) => tryRule(outbox.db, actor, input));

const hold = outboxOperation('admin')
  .route({ method: 'PUT', path: `${path}/hold`, summary: 'Stop retention, as during an incident', tags })
  .input(holdShape.extend(outboxInput))
  .output(retentionShape)
  .handler(({ input, context: { outbox, actor } }) => commitAndRead(outbox.db, (tx) => startHold(tx, actor, input)));

const release = outboxOperation('admin')
  .route({ method: 'DELETE', path: `${path}/hold`, summary: 'Let retention go on', tags })
  .input(releaseShape.extend(outboxInput))
  .output(retentionShape)
  .handler(({ input, context: { outbox, actor } }) => commitAndRead(outbox.db, (tx) => releaseHold(tx, actor, input)));

export const retention = { get, set, unset, hold, release, prune };
