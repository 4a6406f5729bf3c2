import sql from 'sql-template-tag';
import type { EventJob } from '@/lib/domain/jobs';
import type { WaitReason } from '@/lib/domain/lines';
import { MAX_SHOWN_LENGTH } from '@/lib/domain/message-detail';
import type { Message } from '@/lib/domain/messages';
import type { StepKind } from '@/lib/domain/states';
import { tenantPauses } from '../clock';
import { keyHolds, MAX_ID } from '../fragments';
import { byId, messagesWithIds } from './lookups';
import { type Contents, contentColumns } from './masking';
import { readMessages, readUnmaskedMessages } from './rows';
import type { Scope } from './scope';
import { readStreams } from './streams';

const MAX_STEPS = 200;
const MAX_RELATED = 100;
const KEY_NEIGHBOURS = 10;

export interface Step {
  kind: StepKind;
  at: Date;
  actor: string | null;
  note: string | null;
  detail: Record<string, unknown> | null;
}

interface DetailRow extends Contents {
  delivery: string;
  eventJob: EventJob;
  stack: string | null;
  reason: string | null;
  /** When the job that then failed in its consumer was added. */
  queuedAt: Date | null;
  /** The last attempt of a job that completed, where it is known. */
  startedAt: Date | null;
  finishedAt: Date | null;
  blockedBy: string | null;
  waitsFor: WaitReason | null;
  stepCount: number;
  relatedIds: string[];
}

/** All that Postgres knows of a message. Only `related` and `keyEvents` are masked yet. */
export interface MessageRecord extends Omit<DetailRow, 'relatedIds'> {
  message: Message;
  steps: Step[];
  related: Message[];
  keyEvents: Message[];
}

async function keyNeighbours({ db }: Scope, { id, key }: Message): Promise<bigint[]> {
  if (key === null) return [];
  const reads = [{ stream: { index: 'key', values: [key] } as const, limit: KEY_NEIGHBOURS }];
  const own = BigInt(id);
  const [earlier = []] = await readStreams(db, reads, [{ low: 0n, high: own - 1n }], 'newest');
  const [later = []] = await readStreams(db, reads, [{ low: own + 1n, high: MAX_ID }], 'oldest');
  return [...earlier.reverse(), own, ...later];
}

export async function readMessageRecord(scope: Scope, id: string): Promise<MessageRecord | undefined> {
  const { db, masks } = scope;
  const [message] = await readUnmaskedMessages(db, [id]);
  // A masked value may lie past what is shown and still be repeated in the error.
  const start = sql`m.key, m.tenant, substr(m.payload, 1, ${MAX_SHOWN_LENGTH + 1}) AS payload, m.headers::text, '{}'::text[] AS originals`;
  const [row] = await db.query<DetailRow>(sql`
    SELECT ${masks.length > 0 ? contentColumns(masks) : start}, m.delivery, h.stack, h.reason, h.sent_at AS "queuedAt",
      s.started_at AS "startedAt", s.finished_at AS "finishedAt",
      coalesce(m.job, '{}') - '{options,reprocess,source,copy}'::text[] AS "eventJob",
      (SELECT id FROM outdeck.held
       WHERE h.hold IN ('blocked', 'queued') AND queue = m.queue AND key = m.key AND position < h.position
         AND hold IN ${keyHolds} ORDER BY position LIMIT 1) AS "blockedBy",
      CASE WHEN h.hold <> 'queued' OR h.hold IS NULL THEN NULL
           WHEN EXISTS (SELECT FROM ${tenantPauses} WHERE queue = m.queue AND tenant = m.tenant) THEN 'tenant'
           WHEN h.line LIKE 'k%' THEN 'key' ELSE 'turn' END AS "waitsFor",
      (SELECT count(*)::int FROM outdeck.steps WHERE message_id = m.id) AS "stepCount",
      ARRAY(SELECT id::text FROM outdeck.messages WHERE event_id = ANY(ARRAY[m.event_id]) AND id <> m.id
            ORDER BY event_id LIMIT ${MAX_RELATED}) AS "relatedIds"
    FROM ${messagesWithIds([id])} LEFT JOIN LATERAL ${byId('held', '*', 'm.id')} h ON true
    LEFT JOIN LATERAL ${byId('sent', 'started_at, finished_at', 'm.id')} s ON true`);
  if (!message || !row) return undefined;

  const steps = await db.query<Step>(sql`
    WITH own AS MATERIALIZED (SELECT * FROM outdeck.steps WHERE message_id = ${id})
    SELECT kind, at, actor, note, detail FROM own ORDER BY id DESC LIMIT ${MAX_STEPS}`);
  const { relatedIds, ...rest } = row;
  return {
    ...rest,
    message,
    steps: steps.reverse(),
    related: await readMessages(
      db,
      relatedIds.toSorted((a, b) => Number(a) - Number(b)),
      masks,
    ),
    keyEvents: await readMessages(db, await keyNeighbours(scope, message), masks),
  };
}
