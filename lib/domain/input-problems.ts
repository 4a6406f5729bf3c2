import { closest, distance } from 'fastest-levenshtein';
import type { z } from 'zod';
import { OutdeckError } from './errors';

/** The command line's flag for a field, such as --older-than for olderThan. */
export function flagOf(field: string): string {
  return `--${field.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

const MAX_LISTED = 5;
const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  int: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'an object',
  record: 'an object',
};
const UNITS: Record<string, string> = { string: ' characters', array: ' items' };

const lettersOf = (word: string): string => [...word.toLowerCase()].sort().join('');

/** The known name that `typed` is probably a slip for. */
export function likelyMeant(typed: string, known: readonly string[]): string | undefined {
  if (known.length === 0 || typed.length > 100) return undefined;
  const lowered = known.map((name) => name.toLowerCase());
  const nearest = closest(typed.toLowerCase(), lowered);
  const allowed = Math.min(3, Math.floor(nearest.length / 3));
  const edits = distance(typed.toLowerCase(), nearest);
  const isSwap = edits === 2 && lettersOf(typed) === lettersOf(nearest);
  return edits <= allowed || isSwap ? known[lowered.indexOf(nearest)] : undefined;
}

function bound(word: string, limit: number | bigint, origin: string): string {
  return origin in UNITS ? `must have ${word} ${limit}${UNITS[origin]}` : `must be ${word} ${limit}`;
}

/** What is wrong with a value, worded to follow its name. A message that a schema's author wrote is kept. */
export function complaintOf(issue: z.core.$ZodIssue): string {
  if (!/^(Invalid|Too |Unrecognized)/.test(issue.message)) return issue.message;
  switch (issue.code) {
    case 'invalid_type':
      if (issue.message.endsWith('undefined')) return 'is missing';
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `must be one of: ${issue.values.join(', ')}`;
    case 'too_big':
      return bound(issue.inclusive === false ? 'less than' : 'at most', issue.maximum, issue.origin);
    case 'too_small':
      if (issue.minimum === 1 && issue.origin in UNITS) return 'cannot be empty';
      return bound(issue.inclusive === false ? 'more than' : 'at least', issue.minimum, issue.origin);
    case 'unrecognized_keys':
      return `has no field named ${issue.keys.slice(0, MAX_LISTED).join(', ').slice(0, 200)}`;
    case 'invalid_format':
      return `is not a valid ${issue.format === 'regex' ? 'value' : issue.format}`;
    default:
      return 'is not in a form that is accepted';
  }
}

/** The name under which the user gave a field, where that is another. */
type FieldNamer = (field: string) => string | undefined;

/** One issue as a sentence that names the field. */
function describeIssue(issue: z.core.$ZodIssue, nameOf: FieldNamer): string {
  const field = issue.path.map(String).join('.').slice(0, 200);
  const complaint = complaintOf(issue).replace(/\.$/, '');
  const continuesTheName = /^[a-z]/.test(complaint);
  if (!field) return continuesTheName ? `The input ${complaint}.` : `${complaint}.`;
  return `${nameOf(field) ?? `"${field}"`}${continuesTheName ? '' : ':'} ${complaint}.`;
}

/** oRPC's refusal of an operation's input, in plain words. Any other error is given back as it is. */
export function explainBadInput(error: unknown, nameOf: FieldNamer = () => undefined): unknown {
  const { code, data } = Object(error) as { code?: unknown; data?: { issues?: z.core.$ZodIssue[] } };
  if (code !== 'BAD_REQUEST' || !(error instanceof Error)) return error;
  const issues = data?.issues?.slice(0, MAX_LISTED) ?? [];
  const fields = issues.map(({ path }) => path.map(String).join('.').slice(0, 200));
  return new OutdeckError('BAD_INPUT', issues.map((issue) => describeIssue(issue, nameOf)).join(' ') || error.message, {
    fields,
  });
}

/** The console's labels for the fields whose names do not read as their labels. */
const FORM_LABELS: Record<string, string> = {
  delay: 'First delay',
  expiresIn: 'Expiry',
  for: 'Duration',
  from: 'History',
  keep: 'Keep for',
  maxBytes: 'Size limit',
  maxDepth: 'Most waiting jobs',
  maxPayloadBytes: 'Largest payload',
  prefix: 'Key prefix',
  q: 'Query',
  ratePerSecond: 'Rate',
};

function labelOf(field: string): string {
  const name = field.split('.').findLast((part) => !/^\d+$/.test(part)) ?? field;
  const words = name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  return FORM_LABELS[name] ?? words.charAt(0).toUpperCase() + words.slice(1);
}

/** An error's message for a form: the fields that `explainBadInput` named, such as "queues.0", get their labels. */
export function withFormLabels(error: Error): string {
  const { fields } = Object(Object(error).data) as { fields?: string[] };
  return (fields ?? []).reduce((text, field) => text.replace(`"${field}"`, () => labelOf(field)), error.message);
}
