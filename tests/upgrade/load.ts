import type pg from 'pg';

/** Of every hundred messages, one waits on the paused queue `backlog`, one is stuck, and the others are history. */
export function sharesOf(messages: number): { backlog: number; stuck: number; sent: number } {
  const backlog = Math.floor(messages / 100);
  return { backlog, stuck: backlog, sent: messages - 2 * backlog };
}

/** Fills the schema of 0.1.0 in bulk. The backlog's payloads are {"name": "backlog-<n>"}, counted from 1. */
export async function loadMessages(pool: pg.Pool, messages: number): Promise<void> {
  const all = `generate_series(1, ${messages}::bigint) n`;
  const isBacklog = 'n % 100 = 0';
  const isStuck = `n % 100 = 50 AND n / 100 < ${sharesOf(messages).stuck}`;
  const queue = `CASE WHEN ${isBacklog} THEN 'backlog' ELSE 'history' END`;
  const at = `now() - (${messages} - n) * interval '5 days' / ${messages}`;
  const inParallel = (statements: string[]) => Promise.all(statements.map((statement) => pool.query(statement)));

  const { rows: indexes } = await pool.query<{ name: string; definition: string }>(`
    SELECT indexrelid::regclass::text AS name, pg_get_indexdef(indexrelid) AS definition FROM pg_index
    WHERE indrelid = 'outdeck.messages'::regclass AND NOT indisunique`);
  await pool.query(`DROP INDEX ${indexes.map(({ name }) => name)}`);
  await inParallel([
    `INSERT INTO outdeck.messages (id, event_id, created_at, size, topic, queue, key, tenant, payload)
     SELECT n, lpad(to_hex(n), 32, '0')::uuid, ${at}, length(payload), queue, queue, 'order-' || n / 4, 'shop-' || n % 47, payload
     FROM ${all}, LATERAL (SELECT ${queue} AS queue) q,
       LATERAL (SELECT '{"name":"' || queue || '-' || CASE WHEN ${isBacklog} THEN n / 100 ELSE n END || '"}' AS payload) p`,
    `INSERT INTO outdeck.sent SELECT n, ${at}, 0, 'completed', 'history', n FROM ${all} WHERE NOT (${isBacklog} OR ${isStuck})`,
    `INSERT INTO outdeck.ready SELECT n, ${at}, 0, 'backlog', n FROM ${all} WHERE ${isBacklog}`,
    `INSERT INTO outdeck.held (id, since, hold, attempts, queue, key, position, error, error_group)
     SELECT n, ${at}, 'failed', 5, 'history', 'order-' || n / 4, n, 'Refused', 'Refused' FROM ${all} WHERE ${isStuck}`,
    `INSERT INTO outdeck.lanes (queue) VALUES ('history'), ('backlog')`,
    `SELECT setval('outdeck.messages_id_seq', ${messages})`,
  ]);
  await inParallel(indexes.map(({ definition }) => definition));
  await pool.query('VACUUM (ANALYZE)');
  // Otherwise the load's own writes would reach the disk during the upgrade, and count as its stalls.
  await pool.query('CHECKPOINT');
}

/** Changes if one of the loaded messages is lost or altered. */
export async function checksum(pool: pg.Pool, messages: number): Promise<string> {
  const { rows } = await pool.query(`
    SELECT count(*) || ' ' || sum(hashtext(concat_ws(' ', id, event_id, topic, queue, key, tenant, payload))) AS sum
    FROM outdeck.messages WHERE id <= ${messages}`);
  return rows[0].sum;
}
