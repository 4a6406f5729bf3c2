import type { z } from 'zod';
import { OutdeckError } from '../errors';
import { formatCount } from '../format';
import { complaintOf, likelyMeant } from '../input-problems';
import { TYPED_NUMBER, typedNumber } from '../text';
import { fileJsonSchema, fileShape, type SubscriptionsFile, type SubscriptionsInput } from './file';
import { mistake, type Path, YamlFile } from './yaml';

const MAX_LISTED = 10;
const NUMBER = new RegExp(`^(?:${TYPED_NUMBER})$`);
const BOOLEANS = { true: /^(true|yes|on)$/i, false: /^(false|no|off)$/i };

type Schema = z.core.JSONSchema.BaseSchema;

function innerSchema(schema: Schema | undefined, step: PropertyKey): Schema | undefined {
  const {
    properties = {},
    additionalProperties,
    items,
  } = schema?.anyOf?.find((one) => one.type === 'object') ?? schema ?? {};
  const inner = Object.hasOwn(properties, step) ? properties[String(step)] : (items ?? additionalProperties);
  return typeof inner === 'object' && !Array.isArray(inner) ? inner : undefined;
}

const typesOf = (schema: Schema): unknown[] => schema.anyOf?.flatMap(typesOf) ?? [schema.type].flat();

/**
 * Gives each value the type that its place asks for. YAML guesses types by looks alone, so that a queue named `010` would
 * be the number 10, `ordered: yes` would be text, and a heading with nothing under it would be null.
 */
function asMeant(file: YamlFile, value: unknown, schema: Schema | undefined, path: Path): unknown {
  if (!schema) return value;
  const inner = (item: unknown, step: PropertyKey): unknown =>
    asMeant(file, item, innerSchema(schema, step), [...path, step]);
  if (Array.isArray(value)) return value.map(inner);
  if (typeof value === 'object' && value !== null && !(value instanceof Date))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item, key)]));
  const types = typesOf(schema);
  if (value === null) return schema.type === 'object' ? {} : value;
  if (typeof value !== 'string') return schema.type === 'string' ? (file.sourceOf(path) ?? value) : value;
  if (types.includes('string')) return value;
  if (types.includes('boolean') && (BOOLEANS.true.test(value) || BOOLEANS.false.test(value)))
    return BOOLEANS.true.test(value);
  return NUMBER.test(value.trim()) ? typedNumber(value) : value;
}

interface Problem {
  path: Path;
  text: string;
}

const nameOf = (path: Path): string =>
  path
    .filter((step) => typeof step === 'string')
    .join('.')
    .slice(0, 300) || 'The file';

function unknownKey(path: Path, key: string, root: Schema): Problem {
  const known = Object.keys(path.reduce(innerSchema, root as Schema | undefined)?.properties ?? { age: 0, count: 0 });
  const meant = likelyMeant(key.replace(/[-_ ]/g, ''), known);
  const advice = meant ? `Did you mean ${meant}?` : `It can have ${known.join(', ')}.`;
  return { path: [...path, key], text: `${nameOf(path)} has no setting "${key.slice(0, 100)}". ${advice}` };
}

function complaint(issue: z.core.$ZodIssue): string {
  if (issue.code !== 'invalid_type' || issue.input === undefined) return complaintOf(issue);
  if (issue.input === null) return 'has no value. If it is a word such as null or starts with #, put it in quotes';
  if (issue.expected === 'map' || issue.expected === 'object') return 'must hold "name: value" lines';
  if (issue.expected === 'array') return 'must be a list, such as [shipping, email]';
  if (issue.expected === 'string' && typeof issue.input === 'object')
    return 'must be text. If it has braces, brackets or a colon, put it in quotes';
  return complaintOf(issue);
}

function problemsIn(issue: z.core.$ZodIssue, root: Schema): Problem[] {
  const { path } = issue;
  if (issue.code === 'unrecognized_keys')
    return issue.keys.slice(0, MAX_LISTED).map((key) => unknownKey(path, key, root));
  const text = complaint(issue).replace(/\.$/, '');
  return [{ path, text: `${nameOf(path)}${/^[a-z]/.test(text) ? '' : ':'} ${text}.` }];
}

export interface ReadFile {
  content: SubscriptionsFile;
  /** For a mistake that shows only beside the outbox's present state. */
  mistakeAt(path: Path, text: string): OutdeckError;
}

/** Reads YAML text, or the same as an object. Throws BAD_INPUT with the first mistakes, each with its line. */
export function readSubscriptions(given: string | SubscriptionsInput): ReadFile {
  const file = typeof given === 'string' ? new YamlFile(given) : undefined;
  // With `prune`, an empty file would delete everything, and a failed download looks just like one.
  if (file && file.value === null) throw mistake('The file is empty. For one that sets nothing, write: routes: {}.');
  const root = fileJsonSchema();
  const result = fileShape.safeParse(file ? asMeant(file, file.value, root, []) : given, { reportInput: true });
  if (result.success) return { content: result.data, mistakeAt: (path, text) => mistake(text, file?.lineOf(path)) };

  const { issues } = result.error;
  const problems = issues.slice(0, 10 * MAX_LISTED).flatMap((issue) => problemsIn(issue, root));
  // A misspelt key makes the right one missing too, and explains that.
  const explained = new Set(issues.flatMap(({ code, path }) => (code === 'unrecognized_keys' ? nameOf(path) : [])));
  const located = problems
    .filter(({ path, text }) => !(text.endsWith('is missing.') && explained.has(nameOf(path.slice(0, -1)))))
    .map(({ path, text }) => ({ line: file?.lineOf(path), text }))
    .sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  const lines = located.slice(0, MAX_LISTED).map(({ line, text }) => `${line ? `Line ${line}: ` : ''}${text}`);
  const more = Math.max(issues.length - problems.length, 0) + located.length - lines.length;
  const end = `${more > 0 ? `And ${formatCount(more)} more. ` : ''}Nothing was changed.`;
  throw new OutdeckError('BAD_INPUT', [...lines, end].join(lines.length > 1 ? '\n' : ' '), { line: located[0]?.line });
}
