import type { Choices } from './choices';
import type { ColumnChoice } from './conventions';
import type { Mapping } from './mapping';
import type { AttachmentMode } from './views';

/** How a table is attached now. */
export interface InForce {
  mode: AttachmentMode;
  choices: Choices;
  mapping: Mapping;
}

/** A column's name, or null for "no column". */
export type KeptColumns = Partial<Record<ColumnChoice, string | null>>;

/**
 * The columns that attaching again keeps unless the user names others. Without this, a column that was added since,
 * and has a likelier name, would change the mapping unasked.
 */
export function keptColumns({ mode, choices, mapping }: InForce): KeptColumns {
  const { marker } = mapping;
  const columns: Record<ColumnChoice, string | null | undefined> = {
    idColumn: mapping.id,
    topicColumn: mapping.topic ?? undefined,
    payloadColumn: mapping.payload,
    keyColumn: mapping.key,
    tenantColumn: mapping.tenant,
    headersColumn: mapping.headers,
    createdColumn: mapping.created,
    orderColumn: mapping.order,
    dueColumn: mapping.due,
    sentColumn: marker?.column ?? null,
    stampColumn: marker && marker.kind !== 'time' ? marker.stamp : undefined,
    skipColumn: mapping.skip,
    jobNameColumn: mapping.fixedJobName === null ? mapping.jobName : undefined,
  };
  const isRelayed = mode !== 'observing';
  const isKept = (choice: ColumnChoice): boolean => {
    if (choice === 'sentColumn' && isRelayed) return true;
    // A choice that the user has taken back is proposed anew, and so is a column that an observed table lacked.
    return choices[choice] === undefined && columns[choice] !== undefined && (isRelayed || columns[choice] !== null);
  };
  return Object.fromEntries(Object.entries(columns).filter(([choice]) => isKept(choice as ColumnChoice)));
}
