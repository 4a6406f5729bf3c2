import { type Actor, hasRole } from '@/lib/domain/actors';
import { explainUnreached } from '@/lib/domain/erasure';
import { OutdeckError } from '@/lib/domain/errors';
import { plural } from '@/lib/domain/format';
import { MASK, masksFor } from '@/lib/domain/payloads/mask';
import { idHints } from '@/lib/domain/query/hints';
import { maskQueryText } from '@/lib/domain/query/masking';
import { checkQuery, parseQuery } from '@/lib/domain/query/parse';
import { explainEffects, explainSkips, summarise } from '@/lib/domain/run-wording';
import { canUndo, isLive, type Run, withoutError } from '@/lib/domain/runs';
import { describeStop } from '@/lib/domain/seen';
import { hasItemsWithJobs } from '@/lib/store/actions/chunks';
import { aWorkerIsAlive, replayOutcomes } from '@/lib/store/actions/pacing';
import { findRun, findUndo, type RunRecord } from '@/lib/store/actions/runs';
import { recordAudit } from '@/lib/store/audit';
import type { Transaction } from '@/lib/store/database';
import { readHold } from '@/lib/store/retention/policy';
import type { Outbox } from '../outbox';
import { canAskRedis } from '../relay/lanes';
import { queryHints, queueWarning } from '../spelling';
import { definitions } from './actions';

async function redisWarning(outbox: Outbox, run: RunRecord): Promise<string | undefined> {
  const { needsRedis } = definitions[run.action];
  if (!(needsRedis || (await hasItemsWithJobs(outbox.db, run))) || (await canAskRedis(outbox))) return undefined;
  const effect = needsRedis ? `the ${run.action} is refused` : 'messages that have a job there are skipped';
  return `Redis cannot be asked. Until it is back, ${effect}.`;
}

/** What the operator should know before starting a preview. `query` is its text as this reader may see it. */
async function previewWarnings({ outbox, actor }: Caller, run: RunRecord, query: string | null): Promise<string[]> {
  const { db } = outbox;
  const asked = run.erasing ? hasRole(actor, 'admin') && run.erasing.query : query === run.query && query;
  // An erasure may have redacted a part of the query.
  const parsed = asked && !checkQuery(asked) && parseQuery(asked);
  const hold = run.erasing && (await readHold(db));
  const warnings = [
    hold && `${describeStop(hold, 'put retention on hold')} Nothing can be erased until the hold ends.`,
    ...(parsed ? [...(await queryHints(db, parsed)), ...idHints(parsed)] : []),
    run.options.queue && (await queueWarning(db, run.options.queue)),
    await redisWarning(outbox, run),
  ];
  return warnings.flatMap((warning) => warning || []);
}

const STALLED_AFTER_MS = 5_000;

export interface Caller {
  outbox: Outbox;
  actor: Actor;
}

export async function requireRun(outbox: Outbox, id: string): Promise<RunRecord> {
  const run = await findRun(outbox.db, id);
  if (run) return run;
  throw new OutdeckError(
    'NOT_FOUND',
    `There is no run ${id}. A preview is kept for an hour and a finished run for 30 days. Preview the action again.`,
  );
}

export function requireControl(actor: Actor, run: RunRecord): void {
  const { role = 'operator' } = definitions[run.action];
  if (!hasRole(actor, role))
    throw new OutdeckError(
      'FORBIDDEN',
      `Run ${run.id} needs the ${role} role, and you have ${actor.role}. Ask an admin.`,
    );
}

export function needsReason(run: RunRecord): boolean {
  return definitions[run.action].needsReason?.(run) ?? false;
}

/** The actor of what a run does by itself. */
export const OUTDECK: Actor = { kind: 'system', name: 'outdeck', role: 'operator' };

function auditTarget({ query, options, sample, matched }: RunRecord): string {
  if (query !== null) return query;
  if (options.undo) return `undo of run ${options.undo}`;
  const isWhole = sample.length === matched && matched > 0;
  return isWhole ? `id:${sample.map((message) => message.id).join(',')}` : `${plural(matched, 'message')} by id`;
}

export function auditRun(
  tx: Transaction,
  actor: Actor,
  action: string,
  run: RunRecord,
  reason?: string | null,
): Promise<void> {
  const totals = isLive(run) ? {} : { skipped: run.skipped, ...run.effects };
  const unreached = Object.entries(run.unreached).map(([code, { count }]) => [code, count]);
  const left = unreached.length > 0 ? { unreached: Object.fromEntries(unreached) } : {};
  const detail = { run: run.id, matched: run.matched, changed: run.changed, ...run.options, ...totals, ...left };
  return recordAudit(tx, actor, { action, target: auditTarget(run), reason, detail });
}

/** A run as it is listed. */
export function viewRun({ outbox, actor: reader }: Caller, run: RunRecord): Run {
  const skipped = explainSkips(run.skipped);
  const remaining = run.matched - run.changed - skipped.reduce((sum, { count }) => sum + count, 0);
  // The query and the sample are stored as their author saw them, who may see more than this reader.
  const masks = run.actor === reader.name ? [] : masksFor(outbox, reader);
  const query = run.query && maskQueryText(run.query, masks);
  const sample = run.sample.map((row) => (masks.length > 0 && row.key ? { ...row, key: MASK } : row));
  const { id, action, status, reason, options, actor, matched, changed } = run;
  const note = masksFor(outbox, reader).length > 0 ? withoutError(run.note) : run.note;
  return {
    ...{ id, action, status, query, reason, options, actor, matched, changed, remaining, skipped, sample, note },
    summary: summarise({ ...run, remaining }),
    createdAt: run.createdAt.toISOString(),
    startedAt: run.startedAt?.toISOString() ?? null,
    finishedAt: run.finishedAt?.toISOString() ?? null,
    effects: explainEffects(run.effects, status === 'preview'),
    unreached: action === 'erase' ? explainUnreached(run.unreached) : [],
    historyToDelete: run.history,
    needsReason: needsReason(run),
    oldestKeptAt: run.oldestKeptAt?.toISOString() ?? null,
    undoneBy: null,
    warnings: [],
    outcomes: null,
  };
}

async function whyStalled(outbox: Outbox, run: RunRecord): Promise<string | null> {
  if (run.status !== 'running' || run.dueInMs > -STALLED_AFTER_MS) return null;
  if (await aWorkerIsAlive(outbox.db)) return 'It is waiting behind live traffic.';
  return `No worker is running. Start one, or finish it with: outdeck run resume ${run.id}`;
}

/** A run on its own: also a preview's warnings, why it is not moving, its undo, and what became of a replay's jobs. */
export async function describeRun(caller: Caller, run: RunRecord): Promise<Run> {
  const { outbox } = caller;
  const view = viewRun(caller, run);
  return {
    ...view,
    undoneBy: canUndo(view) ? ((await findUndo(outbox.db, run))?.id ?? null) : null,
    warnings: run.status === 'preview' ? await previewWarnings(caller, run, view.query) : [],
    note: view.note ?? (await whyStalled(outbox, run)),
    outcomes: run.firstBornId === null ? null : await replayOutcomes(outbox.db, run.id),
  };
}
