import sql from 'sql-template-tag';
import type { Transaction } from '../database';
import { idArray } from '../fragments';
import { BATCH_BYTES, type Claimed, type Floor } from './claims';
import { releaseKeys } from './moves';

// A due message that may not go to Redis yet waits in `held`, in a line: that of its key or that of its tenant.
// There it costs claims nothing. The caller of each function here holds the queue's lane.

export const KEY_LINE = 'k';
export const TENANT_LINE = 't';
export const INTAKE_ROWS = 5_000;

interface Intake {
  count: number;
  /** When the first of them fell due. Null where none was ready as the statement began. */
  dueMs: number | null;
  atMs: number;
}

/** Moves some of a fair queue's ready messages into their tenants' lines. */
export async function queueByTenant(tx: Transaction, queue: string, floor: Floor, upTo: string): Promise<Intake> {
  const from = sql`${floor.settled}, ${floor.provisional}, ${floor.longWriters}`;
  const [intake] = await tx.query<Intake>(sql`
    SELECT (SELECT date_part('epoch', due_at) * 1000 FROM outdeck.ready
            WHERE queue = ${queue} AND position > (SELECT outdeck.scan_start(${from})) AND position <= ${upTo}
            ORDER BY position LIMIT 1) AS "dueMs",
           date_part('epoch', statement_timestamp()) * 1000 AS "atMs",
           outdeck.queue_by_tenant(${queue}, ${from}, ${upTo}, ${INTAKE_ROWS}) AS count`);
  return intake as Intake;
}

interface Line {
  line: string;
  /** False for a paused tenant, and for a key whose first message waits in a tenant's line. */
  isOpen: boolean;
}

/** Up to `count` lines of one kind, in the order of their names, going on after `after` and then from the first. */
export function nextLines(tx: Transaction, queue: string, kind: string, after: string, count: number): Promise<Line[]> {
  return tx.query(sql`SELECT line, is_open AS "isOpen" FROM outdeck.next_lines(${queue}, ${kind}, ${after}, ${count})`);
}

export interface Share {
  line: string;
  count: number;
}

/** Takes up to `count` messages from the front of each line. */
export function claimQueued(
  tx: Transaction,
  queue: string,
  floor: Floor,
  shares: readonly Share[],
  passOver: string[],
): Promise<Claimed[]> {
  return tx.query(sql`
    SELECT * FROM outdeck.claim_queued(
      ${queue}, ${floor.settled}, ${floor.provisional}, ${floor.longWriters},
      ${shares.map(({ line }) => line)}, ${shares.map(({ count }) => count)}, ${BATCH_BYTES}, ${idArray(passOver)})`);
}

/** More than this many are blocked as the relay gets to them, so that a very long line does not keep the lane. */
const BLOCKED_AT_ONCE = 5_000;

/** Makes a consumer's failure hold its key, and blocks the key's later messages, whose jobs have been withdrawn. */
export async function blockKey(
  tx: Transaction,
  queue: string,
  key: string,
  failedId: string,
  withdrawnIds: string[],
): Promise<void> {
  await tx.query(sql`
    WITH queued AS (
      UPDATE outdeck.held SET hold = 'blocked', line = NULL WHERE id = ANY (ARRAY(
        SELECT id FROM outdeck.held WHERE queue = ${queue} AND key = ${key} AND hold = 'queued' ORDER BY position LIMIT ${BLOCKED_AT_ONCE}))
    ), withdrawn AS (
      DELETE FROM outdeck.sent WHERE id = ANY (${idArray(withdrawnIds)}) AND outcome IS NULL RETURNING id, position
    )
    INSERT INTO outdeck.held (id, hold, queue, key, position) SELECT id, 'blocked', ${queue}, ${key}, position FROM withdrawn`);
  // A message that committed late has a lower position than jobs that were added before it. The failure stays first.
  await tx.query(sql`
    UPDATE outdeck.held SET key = ${key}, position = least(position, (
      SELECT min(position) - 1e-20 FROM outdeck.held WHERE queue = ${queue} AND key = ${key} AND hold = 'blocked'))
    WHERE id = ${failedId} AND hold = 'consumer'`);
}

/** Lets the keys go on that consumers' failures hold. The failures stay stuck. */
export async function unblockFailedKeys(tx: Transaction, queue: string): Promise<void> {
  const failures = await tx.query<{ key: string }>(sql`
    UPDATE outdeck.held h SET key = NULL FROM (
      SELECT id, key FROM outdeck.held WHERE queue = ${queue} AND key IS NOT NULL AND hold = 'consumer'
    ) before WHERE h.id = before.id RETURNING before.key`);
  await releaseKeys(
    tx,
    queue,
    failures.map(({ key }) => key),
  );
}

export async function blocksOnFailure(tx: Transaction, queue: string): Promise<boolean> {
  const rows = await tx.query(sql`SELECT FROM outdeck.queues WHERE name = ${queue} AND ordered AND NOT skips_failures`);
  return rows.length > 0;
}
