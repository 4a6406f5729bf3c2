import { OutdeckError } from '../errors';
import { flagOf } from '../input-problems';
import { type ChoiceName, type Choices, NO_COLUMN, type Question } from './choices';
import { type ColumnChoice, type Convention, conventions } from './conventions';
import { type InForce, type KeptColumns, keptColumns } from './in-force';
import { type Column, folded, spelledAs, type Table, tableLabel } from './table';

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
