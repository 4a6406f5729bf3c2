import type { Actor } from '@/lib/domain/actors';
import { formatList } from '@/lib/domain/format';
import type { RouteSettings } from '@/lib/domain/routes';
import { needsDecision, requireUnchanged } from '@/lib/domain/seen';
import { type Applied, countChanges, titleOf } from '@/lib/domain/subscriptions/changes';
import type { SubscriptionsInput } from '@/lib/domain/subscriptions/file';
import { readSubscriptions } from '@/lib/domain/subscriptions/read';
import { recordAudit } from '@/lib/store/audit';
import type { Transaction } from '@/lib/store/database';
import { readRouteTable } from '@/lib/store/routes';
import { lockSettings } from '@/lib/store/settings';
import type { Outbox } from '../outbox';
import { changeQueue, limitQueue } from '../queues/settings';
import { type HeldLanes, withLanes } from '../relay/lanes';
import { changeRule } from '../retention/periods';
import { type Choice, describeTaking, queuesFitting, requireChoice } from '../routes/own-queues';
import { dropLeftoverPrefixes, movePrefixes, prepareMoves } from '../routes/prefixes';
import { removeRoute, storeRoute } from '../routes/set';
import { changeSettings } from '../settings';
import { consequencesOf, namesOf, type Plan, planApply, type Request } from './plan';

export interface ApplyOptions extends Choice {
  /** YAML text, or the same as an object. */
  file: string | SubscriptionsInput;
  /** What the file does not name becomes as in a new outbox. */
  prune?: boolean | undefined;
  dryRun?: boolean | undefined;
  /** From a dry run. Only its changes are applied, and only to the state that it saw. */
  seen?: string | undefined;
  /** Without this or `seen`, a change that deletes history or releases blocked messages is refused. */
  confirmed?: boolean | undefined;
  reason?: string | undefined;
}

const CHANGED = "The outbox's routes or settings, or the file, are not what the preview saw.";

export async function lockAllSettings(tx: Transaction, options = { shared: false }): Promise<void> {
  for (const area of ['routes', 'queues', 'retention', 'settings'] as const) await lockSettings(tx, area, options);
}

/** Each change goes through the code of its own command, and gets that command's audit record. */
async function write(outbox: Outbox, held: HeldLanes, actor: Actor, plan: Plan, options: ApplyOptions): Promise<void> {
  const { tx } = held;
  const { before, after, changes, takenTopics } = plan;
  const { reason, keep, prune = false } = options;
  for (const pattern of namesOf(changes, 'route')) {
    const route = after.routes.get(pattern);
    if (route) await storeRoute(tx, actor, pattern, route, { reason });
    else await removeRoute(tx, actor, pattern, before.routes.get(pattern) as RouteSettings, { reason });
  }
  for (const change of plan.queues) {
    const { queue } = change;
    await changeQueue(outbox, held, actor, { ...change, reason }, { confirmed: plan.releases.has(queue) });
    const maxDepth = after.queues.get(queue)?.limit ?? null;
    if (maxDepth !== (before.queues.get(queue)?.limit ?? null))
      await limitQueue(tx, actor, { queue, maxDepth, reason });
  }
  for (const { name } of changes.filter(({ kind }) => kind === 'retention')) {
    const period = name === null ? after.policy : after.policy.rules.find(({ pattern }) => pattern === name);
    await changeRule(tx, actor, { pattern: name ?? undefined, keepSeconds: period?.keepSeconds, reason });
  }
  if (changes.some(({ kind }) => kind === 'config'))
    await changeSettings(tx, actor, { ...after.config, outbox: outbox.name, reason });
  const choice = takenTopics.length > 0 && { [keep ? 'kept' : 'replaced']: formatList(takenTopics) };
  const detail = { changes: countChanges(changes), prune, ...choice };
  await recordAudit(tx, actor, {
    action: 'subscriptions.apply',
    target: formatList(changes.map(titleOf)),
    reason,
    detail,
  });
  await movePrefixes(outbox, held, plan.moves);
}

/** Makes the outbox's routes and settings what a file says, in one transaction. Many processes may do so at once. */
export async function applySubscriptions(outbox: Outbox, actor: Actor, options: ApplyOptions): Promise<Applied> {
  const { db } = outbox;
  const { prune = false, keep, replace, dryRun, seen } = options;
  const file = readSubscriptions(options.file);
  const routes = await readRouteTable(db);
  const added = [...(file.content.routes?.keys() ?? [])].filter((pattern) => !routes.has(pattern));
  const request: Request = { file, prune, keep, replace, queuesInRedis: await queuesFitting(outbox, added) };

  const plan = await db.transaction(async (tx) => {
    await lockAllSettings(tx, { shared: true });
    return planApply(tx, outbox, request);
  });
  const { changes, takenTopics, moves } = plan;
  await db.requireStorable(changes);
  const isOpen = takenTopics.length > 0 && !keep && !replace;
  if (!dryRun && changes.length > 0) requireUnchanged(seen, plan.seen, CHANGED);
  if (!(dryRun && isOpen)) requireChoice('The file', takenTopics, options, undefined);
  const { warnings, losses } = await consequencesOf(outbox, request, plan);
  const question = isOpen ? describeTaking('The file', takenTopics) : null;
  const result = { changes, warnings, question, applied: false, seen: plan.seen };
  if (dryRun || changes.length === 0) return result;
  if (losses.length > 0 && seen === undefined && !options.confirmed)
    throw needsDecision(losses.join(' '), 'To go on, send detail.seen back as "seen".', plan.seen);

  await prepareMoves(outbox, moves);
  const lanes = [...plan.queues, ...moves].map(({ queue }) => queue);
  const applied = await withLanes(outbox, lanes, async (held) => {
    await lockAllSettings(held.tx);
    const final = await planApply(held.tx, outbox, request);
    // Another process has applied the same file meanwhile.
    if (final.changes.length === 0) return false;
    requireUnchanged(plan.seen, final.seen, CHANGED);
    await write(outbox, held, actor, final, options);
    return true;
  });
  if ([...plan.before.routes.values()].some(({ prefix }) => prefix)) await dropLeftoverPrefixes(outbox);
  return applied ? { ...result, applied } : { ...result, changes: [], warnings: [] };
}
