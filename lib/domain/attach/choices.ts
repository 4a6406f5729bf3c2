import { z } from 'zod';
import { flagOf } from '../input-problems';
import { jobOptionsShape, queueNameProblem } from '../jobs';
import { textShape } from '../text';

/** In place of a column's name: use no column for this. */
export const NO_COLUMN = 'none';

const text = textShape(255).trim().min(1).optional();
const oneOf = <const Word extends string>(...words: Word[]) =>
  z.string().max(20).trim().toLowerCase().pipe(z.enum(words)).optional();

/** Postgres would read an offset such as +02 with the opposite sign. */
function isZoneName(timeZone: string): boolean {
  try {
    return /^[a-z]/i.test(timeZone) && Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

/** What a user may say about a table. Each is a flag of `outdeck attach`; whatever is left out is proposed. */
export const choicesShape = z.strictObject({
  idColumn: text.describe('the column that identifies a row'),
  topicColumn: text.describe('the column that holds the topic'),
  topic: text.describe('one topic for every row'),
  payloadColumn: text.describe("the column that holds the job's data"),
  payloadFormat: oneOf('json', 'text').describe('json, or text to send the column as a JSON string'),
  keyColumn: text.describe('the column whose rows must stay in order'),
  tenantColumn: text.describe('the column that holds the tenant'),
  headersColumn: text.describe('the column that holds a JSON object of headers'),
  createdColumn: text.describe('the column that says when a row was written'),
  orderColumn: text.describe('the column that gives the order of sending'),
  dueColumn: text.describe('the column that holds a time before which a row is not sent'),
  timeZone: text
    .refine((name) => name === undefined || isZoneName(name), 'must be a name such as UTC or Europe/Paris')
    .describe('the zone of timestamps that have none (default: UTC)'),
  sentColumn: text.describe('the timestamp, boolean or status that records "sent"'),
  pendingValue: text.describe('the statuses of unsent rows, separated by commas'),
  sentValue: text.describe('the status to give a row that is handed over'),
  stampColumn: text.describe('a timestamp to set beside a boolean or status'),
  skipColumn: text.describe('rows with a value in this column are left alone'),
  from: oneOf('now', 'beginning').describe('now or beginning, for a table with no sent marker'),
  queue: text
    .superRefine((name, context) => {
      const problem = name === undefined ? undefined : queueNameProblem(name);
      if (problem) context.addIssue(problem);
    })
    .describe('one queue for every row, in place of the routes'),
  jobName: text.describe('one job name for every row, in place of the topic'),
  jobNameColumn: text.describe('the column that holds the job name'),
  jobOptions: jobOptionsShape.optional().describe('BullMQ job options as JSON, such as {"attempts":5}'),
});
export type Choices = z.output<typeof choicesShape>;
export type ChoiceName = keyof Choices;

export const choiceNames = Object.keys(choicesShape.shape) as ChoiceName[];

/** Something that the table leaves open. */
export const questionShape = z.object({
  choice: z.enum(choiceNames).describe('The choice that answers it'),
  text: z.string(),
  options: z.array(z.string()).describe('Empty where the answer is free text'),
});
export type Question = z.infer<typeof questionShape>;

export function questionWithFlag({ choice, text, options }: Question): string {
  const flag = flagOf(choice);
  if (choice === 'topic') return `${text} Pass ${flag} NAME, or --topic-column COLUMN.`;
  if (options.length === 0) return `${text} Pass ${flag} VALUE.`;
  if (options.length <= 3) return `${text} Pass ${options.map((option) => `${flag} ${option}`).join(' or ')}.`;
  return `${text} Pass ${flag} with one of: ${options.join(', ')}.`;
}

const rivals: Partial<Record<ChoiceName, ChoiceName[]>> = {
  topic: ['topicColumn'],
  topicColumn: ['topic'],
  jobName: ['jobNameColumn'],
  jobNameColumn: ['jobName'],
};

/** Earlier choices with later ones on top. A fixed value and a column for the same thing replace each other. */
export function mergeChoices(earlier: Choices, later: Choices): Choices {
  const given = choiceNames.filter((name) => later[name] !== undefined);
  const replaced = new Set(given.flatMap((name) => [name, ...(rivals[name] ?? [])]));
  return Object.fromEntries([
    ...Object.entries(earlier).filter(([name]) => !replaced.has(name as ChoiceName)),
    ...given.map((name) => [name, later[name]]),
  ]);
}
