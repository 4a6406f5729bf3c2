import { likelyMeant } from '../input-problems';
import { parseJobId } from '../jobs';
import { parsePayloadPath } from '../payloads/paths';
import { causes, progresses, states, waits } from '../states';
import { termFor } from './hints';
import {
  badQuery,
  type Condition,
  MAX_QUERY_LENGTH,
  type Query,
  type QueryProblem,
  queryFields,
  queryProblemOf,
  type Span,
} from './terms';
import { parseMoment } from './times';
import { type Token, tokenise, type Value } from './tokens';

const MAX_TERMS = 30;
const MAX_VALUES = 200;
const ALIASES = new Map([
  ['status', 'state'],
  ['eventid', 'event'],
  ['job', 'event'],
  ['since', 'after'],
  ['until', 'before'],
]);

const textOf = (value: Value): string => value.pattern.join('*');

function didYouMean(typed: string, known: readonly string[]): string {
  const meant = likelyMeant(typed, known);
  return meant ? `Did you mean ${meant}? ` : '';
}

function oneOf<Word extends string>(field: string, words: readonly Word[], value: Value): Word {
  const typed = textOf(value).trim().toLowerCase();
  const word = words.find((candidate) => candidate === typed);
  if (word) return word;
  const meant = termFor(typed);
  const hint = meant ? `Write ${meant}.` : `${didYouMean(typed, words)}Use one of ${words.join(', ')}.`;
  throw badQuery(value, `"${textOf(value)}" is not a value of ${field}.`, hint);
}

function messageIdIn(value: Value): string | undefined {
  return /^#?0*(\d{1,18})$/.exec(textOf(value))?.[1];
}

function eventIdIn(value: Value): string | undefined {
  const text = textOf(value).toLowerCase();
  return (parseJobId(text) ?? parseJobId(`${text}-1`))?.eventId;
}

function required(value: Value, read: (value: Value) => string | undefined, noun: string, hint: string): string {
  const found = read(value);
  if (found === undefined) throw badQuery(value, `"${textOf(value)}" is not ${noun}.`, hint);
  return found;
}

function unknownField(field: Span & { name: string }, typed: string): never {
  const names = Object.keys(queryFields);
  const guess = didYouMean(field.name.toLowerCase(), names);
  const others = `For a payload value write payload.${typed}; for a key with a colon, key:${typed}.`;
  throw badQuery(field, `"${field.name}" is not a field.`, guess.trim() || `Use one of ${names.join(', ')}. ${others}`);
}

function conditionOf(token: Token, text: string): Condition {
  const { field, values } = token;
  const [first] = values;
  if (!first) {
    const problem = `"${text.slice(token.start, token.end)}" has no value.`;
    throw badQuery(token, problem, 'Write a field and its value, such as state:stuck.');
  }
  const patterns = values.map((value) => value.pattern);
  if (!field) {
    const found = (read: typeof messageIdIn): string[] => values.flatMap((value) => read(value) ?? []);
    // People write an order number as #12345, while its key is 12345.
    const numbers = values.flatMap((value) => /^#(\d+)$/.exec(textOf(value))?.[1] ?? []).map((number) => [number]);
    return { field: 'identity', ids: found(messageIdIn), events: found(eventIdIn), keys: [...patterns, ...numbers] };
  }
  if (/^payload($|[.[])/i.test(field.name))
    return { field: 'payload', path: parsePayloadPath(field.name.slice('payload'.length) || '*'), patterns };

  const name = ALIASES.get(field.name.toLowerCase()) ?? field.name.toLowerCase();
  switch (name) {
    case 'state':
      return { field: name, values: values.map((value) => oneOf(name, states, value)) };
    case 'cause':
      return { field: name, values: values.map((value) => oneOf(name, causes, value)) };
    case 'waiting':
      return { field: name, values: values.map((value) => oneOf(name, waits, value)) };
    case 'progress':
      return { field: name, values: values.map((value) => oneOf(name, progresses, value)) };
    case 'topic':
    case 'queue':
    case 'key':
    case 'tenant':
      return { field: name, patterns };
    case 'error':
      return { field: name, patterns: patterns.map((pattern) => ['', ...pattern, '']) };
    case 'group':
      return { field: name, values: values.map(textOf) };
    case 'id': {
      const hint = 'A message id is a number. For a UUID, use event:.';
      const ids = values.map((value) => required(value, messageIdIn, 'a message id', hint));
      return { field: 'identity', ids, events: [], keys: [] };
    }
    case 'event': {
      const events = values.map((value) => required(value, eventIdIn, 'an event id', 'Give the whole UUID.'));
      return { field: 'identity', ids: [], events, keys: [] };
    }
    case 'chain': {
      const others = values.filter((value) => messageIdIn(value) === undefined);
      const hint = 'Give a number, or the whole UUID.';
      const events = others.map((value) => required(value, eventIdIn, 'a message id or an event id', hint));
      return { field: name, ids: values.flatMap((value) => messageIdIn(value) ?? []), events };
    }
    case 'after':
    case 'before':
      if (values.length > 1) throw badQuery(token, `${name} takes one time.`, 'For a period, use after and before.');
      return { field: name, moment: parseMoment(textOf(first), first) };
    default:
      return unknownField(field, text.slice(field.start, token.end));
  }
}

/** A bare `*`, which as a key would miss the messages that have none. */
function isEverything({ field, values }: Token): boolean {
  return !field && values.some(({ pattern }) => pattern.length > 1 && pattern.join('') === '');
}

/** Throws BAD_QUERY, whose detail is a `QueryProblem`. */
export function parseQuery(text: string): Query {
  const whole = { start: 0, end: text.length };
  if (text.length > MAX_QUERY_LENGTH)
    throw badQuery(whole, `The query is longer than ${MAX_QUERY_LENGTH} characters.`, 'Shorten it.');
  if (/[\0\p{Surrogate}]/u.test(text))
    throw badQuery(whole, 'The query holds a NUL character or half a surrogate pair.', 'Put * in its place.');
  const tokens = tokenise(text);
  if (tokens.length > MAX_TERMS || tokens.flatMap((token) => token.values).length > MAX_VALUES)
    throw badQuery(whole, `The query has more than ${MAX_TERMS} terms or ${MAX_VALUES} values.`, 'Split it in two.');
  const none = tokens.find((token) => token.negated && isEverything(token));
  if (none) throw badQuery(none, 'This matches no message.', 'For messages without a key, write key:"".');
  const terms = tokens
    .filter((token) => !isEverything(token))
    .map((token) => {
      const { negated, start, end } = token;
      return { ...conditionOf(token, text), negated, start, end };
    });
  return { text, terms };
}

/** What a search box shows in place. Undefined for a good query. */
export function checkQuery(text: string): QueryProblem | undefined {
  try {
    parseQuery(text);
    return undefined;
  } catch (error) {
    const problem = queryProblemOf(error);
    if (problem) return problem;
    throw error;
  }
}
