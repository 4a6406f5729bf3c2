import { OutdeckError } from '../errors';
import { flagOf } from '../input-problems';
import { type ChoiceName, type Choices, NO_COLUMN, type Question } from './choices';
import { type ColumnChoice, type Convention, conventions } from './conventions';
import type { Mapping } from './mapping';
import { type Column, folded, spelledAs, type Table, tableLabel } from './table';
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
function keptColumns({ mode, choices, mapping }: InForce): KeptColumns {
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

/** Picks each column from the user's choices, the mapping in force or a convention. Otherwise it collects a question. */
export class ColumnPicker {
  readonly questions: Question[] = [];
  readonly kept: KeptColumns;

  constructor(
    readonly table: Table,
    readonly choices: Choices,
    readonly inForce?: InForce,
  ) {
    this.kept = inForce ? keptColumns(inForce) : {};
  }

  ask(choice: ChoiceName, text: string, options: string[]): null {
    this.questions.push({ choice, text, options });
    return null;
  }

  isOpen(choice: ChoiceName): boolean {
    return this.questions.some((question) => question.choice === choice);
  }

  /** The columns whose type allows them to serve. */
  suitable(choice: ColumnChoice): Column[] {
    const { kinds }: Convention = conventions[choice];
    return this.table.columns.filter((column) => !kinds || kinds.includes(column.kind));
  }

  /** The suitable columns with a conventional name. */
  conventional(choice: ColumnChoice, except?: Column | null): Column[] {
    const columns = this.suitable(choice).filter((column) => column !== except);
    const { names }: Convention = conventions[choice];
    const tiers = names.map((tier) => columns.filter((column) => tier.includes(folded(column.name))));
    return tiers.find((tier) => tier.length > 0) ?? [];
  }

  /** The user's column, or else the one in force, or else the only candidate. Several candidates are a question. */
  pick(choice: ColumnChoice, candidates: Column[] = this.conventional(choice)): Column | null {
    const typed = this.choices[choice];
    if (typed !== undefined) return this.named(choice, typed);
    if (this.kept[choice] === null) return null;
    const kept = this.suitable(choice).find(({ name }) => name === this.kept[choice]);
    if (kept) return kept;
    if (candidates.length <= 1) return candidates[0] ?? null;
    const names = candidates.map((column) => column.name);
    return this.ask(choice, `Which column ${conventions[choice].purpose}?`, names);
  }

  private named(choice: ColumnChoice, typed: string): Column | null {
    const [found, rival] = spelledAs(typed, this.table.columns, (column) => [column.name]);
    if (!found && folded(typed) === NO_COLUMN) return null;
    const suitable = this.suitable(choice);
    if (found && !rival && suitable.includes(found)) return found;
    const problem = found && !rival ? `${found.name} is of type ${found.type}` : `no single column is named ${typed}`;
    throw new OutdeckError(
      'BAD_INPUT',
      `In ${tableLabel(this.table)}, ${problem}. Pass ${flagOf(choice)} with one of: ${[...suitable.map((column) => column.name), NO_COLUMN].join(', ')}.`,
    );
  }
}
