import sql from 'sql-template-tag';
import { type GroupKey, withShownLabels } from './masking';
import { oncePerScope } from './scope';

const MAX_ERROR_GROUPS = 500;

export interface ErrorGroup extends GroupKey {
  label: string;
  /** The label as this reader may see it. */
  error: string;
}

/** Every group of held messages with an error, at one index descent each, or undefined if there are too many. */
export const allErrorGroups = oncePerScope(async (scope): Promise<ErrorGroup[] | undefined> => {
  const groups = await scope.db.query<Omit<ErrorGroup, 'error'>>(sql`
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
    SELECT error_group AS label, hold, queue FROM found LIMIT ${MAX_ERROR_GROUPS + 1}`);
  if (groups.length > MAX_ERROR_GROUPS) return undefined;
  return (await withShownLabels(scope, groups)).map(({ shownLabel, ...group }) => ({
    ...group,
    error: shownLabel ?? '',
  }));
});
