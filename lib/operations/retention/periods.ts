import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { cutsBetween, type Policy, policyShape, ruleFor, type Shortening } from '@/lib/domain/retention';
import { requireUnchanged, SEEN_HELP } from '@/lib/domain/seen';
import { reasonShape, topicPatternShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import type { Database, Transaction } from '@/lib/store/database';
import { deleteRule, readPolicy, savePeriod } from '@/lib/store/retention/policy';
import { storedTopics } from '@/lib/store/routes';
import { lockSettings } from '@/lib/store/settings';
import { finish, pruneScopes } from './pass';

export const ruleChangeShape = z.object({
  pattern: topicPatternShape.optional(),
  reason: reasonShape.optional(),
  seen: policyShape.optional().describe(SEEN_HELP),
  dryRun: z.boolean().optional().describe('Changes nothing, and tells what would be kept for less time'),
});
/** Without a pattern it is about the default period. Without `keepSeconds` it removes the pattern's rule. */
export type RuleChange = z.output<typeof ruleChangeShape> & { keepSeconds?: number | undefined };

/** Gives the policy as the change would leave it, provided that `before` is what the caller saw. */
export function planPolicy(before: Policy, { pattern, keepSeconds, seen }: RuleChange): Policy {
  requireUnchanged(seen, before, 'Someone changed the retention policy meanwhile.');
  const rules = before.rules.filter((rule) => rule.pattern !== pattern);
  if (keepSeconds !== undefined)
    return pattern === undefined ? { rules, keepSeconds } : { ...before, rules: [...rules, { pattern, keepSeconds }] };
  if (rules.length < before.rules.length) return { ...before, rules };
  throw new OutdeckError('NOT_FOUND', `There is no retention rule for "${pattern}".`);
}

/** `changed` has the patterns whose periods differ, with `*` for the default one. */
export async function countShortening(
  db: Database,
  before: Policy,
  after: Policy,
  changed: string[],
): Promise<Shortening | undefined> {
  if (changed.length === 0) return undefined;
  const topics = await storedTopics(db);
  const cuts = cutsBetween(before, after, changed, topics);
  if (cuts.length === 0) return undefined;
  const shortened = topics
    .map((topic) => ({ topic, keepSeconds: ruleFor(after, topic).keepSeconds }))
    .filter(({ topic, keepSeconds }) => keepSeconds < ruleFor(before, topic).keepSeconds);
  return { cuts, ...(await finish(pruneScopes(db, shortened, { dryRun: true }))) };
}

export async function changeRule(tx: Transaction, actor: Actor, change: RuleChange): Promise<void> {
  const { pattern, keepSeconds, reason } = change;
  await lockSettings(tx, 'retention');
  planPolicy(await readPolicy(tx), change);
  const target = pattern ?? 'all topics';
  if (keepSeconds === undefined) {
    await deleteRule(tx, target);
    await recordAudit(tx, actor, { action: 'retention.unset', target, reason });
  } else {
    await savePeriod(tx, pattern, keepSeconds);
    await recordAudit(tx, actor, { action: 'retention.set', target, reason, detail: { keepSeconds } });
  }
}
