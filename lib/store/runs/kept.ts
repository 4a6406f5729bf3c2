import sql, { type Sql } from 'sql-template-tag';

/** True for a message that retention must keep: its id lies in the range of a live run. */
export function isKeptForRun(messageId: Sql): Sql {
  return sql`coalesce(${messageId} <@ (
    SELECT range_agg(int8range(low_id, high_id, '[]')) FROM outdeck.runs
    WHERE low_id IS NOT NULL AND status IN ('running', 'paused', 'canary')
  ), false)`;
}
