import sql from 'sql-template-tag';
import type { StoredPlace } from '@/lib/domain/states';
import { byId } from './lookups';
import { withShownErrors } from './rows';
import { oncePerScope } from './scope';

const MAX_ERROR_GROUPS = 500;

/** The held messages that share an error group, a hold and a queue. */
export interface ErrorGroup {
  label: string;
  /** The label as this reader may see it. */
  error: string;
  hold: StoredPlace;
  queue: string;
  /** The oldest of them. */
  id: string;
  size: number;
}

/** Every such group, at one index descent each, or undefined if there are too many. */
export const allErrorGroups = oncePerScope(async ({ db, masks }): Promise<ErrorGroup[] | undefined> => {
  const groups = await db.query<ErrorGroup>(sql`
    WITH RECURSIVE found AS (
      (SELECT error_group, hold, queue, id FROM outdeck.held WHERE error_group IS NOT NULL
       ORDER BY error_group, hold, queue, id LIMIT 1)
      UNION ALL
      SELECT next.* FROM found, LATERAL (
        SELECT * FROM (
          (SELECT error_group, hold, queue, id FROM outdeck.held
           WHERE error_group = ANY(ARRAY[found.error_group]) AND hold = found.hold AND queue > found.queue
           ORDER BY error_group, hold, queue, id LIMIT 1)
          UNION ALL
          (SELECT error_group, hold, queue, id FROM outdeck.held
           WHERE error_group = ANY(ARRAY[found.error_group]) AND hold > found.hold
           ORDER BY error_group, hold, queue, id LIMIT 1)
          UNION ALL
          (SELECT error_group, hold, queue, id FROM outdeck.held WHERE error_group > found.error_group
           ORDER BY error_group, hold, queue, id LIMIT 1)
        ) nearest_first LIMIT 1
      ) next
    )
    SELECT error_group AS label, error_group AS error, hold, queue, found.id, m.size
    FROM found, LATERAL ${byId('messages', 'size', 'found.id')} m LIMIT ${MAX_ERROR_GROUPS + 1}`);
  return groups.length > MAX_ERROR_GROUPS ? undefined : withShownErrors(db, groups, masks);
});
