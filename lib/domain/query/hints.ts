import type { Message } from '../messages';
import { fitsAny } from '../patterns';
import { causes, progresses, states, waits } from '../states';
import { quoteValue } from './format';
import { MAX_QUERY_LENGTH, nameFields, type Query, queryFields, type Term, termsOn } from './terms';
import { momentAt } from './times';

const MAX_PHRASE_LENGTH = 200;

const vocabulary: Record<string, readonly string[]> = {
  state: states,
  cause: causes,
  waiting: waits,
  progress: progresses,
};

/** The term that a state, cause, wait or progress belongs in. */
export function termFor(word: string): string | undefined {
  const field = Object.keys(vocabulary).find((name) => vocabulary[name]?.includes(word));
  return field && `${field}:${word}`;
}

function slipInWord(word: string): string | undefined {
  const [, field = '', value] = /^(\w+)[=:](.+)$/s.exec(word) ?? [];
  const meant = Object.hasOwn(queryFields, field.toLowerCase()) ? `${field}:${value}` : termFor(word.toLowerCase());
  if (meant) return `"${word}" is read as an id or key. Did you mean ${meant}?`;
  if (/^(or|and|not)$/.test(word))
    return `"${word}" is read as an id or key. Every term must hold: write a,b for either value, and - for not.`;
  return undefined;
}

/** What in a well-formed query was probably meant otherwise. Such a slip finds nothing, which reads as "all clear". */
export function slipsIn(query: Query, now: Date): string[] {
  const words = termsOn(query, 'identity').flatMap(({ keys }) => keys.map((pattern) => pattern.join('*')));
  const [from, to] = (['after', 'before'] as const).map((field) =>
    termsOn(query, field).flatMap(({ negated, moment }) => (negated ? [] : Number(momentAt(moment, now)))),
  );
  const hasBar = termsOn(query, ...nameFields).some(({ patterns }) =>
    patterns.flat().some((piece) => piece.includes('|')),
  );
  const isBackwards = Math.max(...(from ?? [])) >= Math.min(...(to ?? []));
  return [
    ...words.flatMap((word) => slipInWord(word) ?? []),
    ...(hasBar ? ['A | is read as part of the name. For either value, write a,b.'] : []),
    ...(isBackwards ? ['The period is empty: after: takes the earlier time, and before: the later one.'] : []),
  ];
}

type WordTerm = Term & { field: 'identity' };

/** The terms without a field, which are read as ids and keys. */
function bareWords(query: Query): WordTerm[] {
  return termsOn(query, 'identity').filter(({ keys, negated }) => keys.length > 0 && !negated);
}

/** Whether a bare number finds this message by its id and not by its key, as an order number does by chance. */
export function isFoundById(query: Query, { id, key }: Pick<Message, 'id' | 'key'>): boolean {
  return bareWords(query).some(({ ids, keys }) => ids.includes(id) && !(key !== null && fitsAny(key, keys)));
}

export function idHints(query: Query): string[] {
  return bareWords(query)
    .flatMap(({ ids }) => ids.slice(0, 1))
    .map((id) => `${id} is read both as a key and as a message id. For only one of them, write key:${id} or id:${id}.`);
}

/** The query with its bare words as a value of each other field in turn. Several words are taken as one phrase. */
export function otherReadings(query: Query): string[] {
  const words = bareWords(query);
  const phrase = words.map(({ keys }) => keys[0]?.join('*')).join(' ');
  if (words.length === 0 || phrase.length > MAX_PHRASE_LENGTH) return [];
  const rest = query.terms
    .filter((term) => !words.includes(term as WordTerm))
    .map(({ start, end }) => query.text.slice(start, end));
  const value = phrase
    .replace(/^#(?=\d+$)/, '')
    .split('*')
    .map((piece) => piece && quoteValue(piece))
    .join('*');
  const terms = [`topic:${value}`, `queue:${value}`, `tenant:${value}`, `error:${value}`, `payload:*${value}*`];
  return terms.map((term) => [...rest, term].join(' ')).filter((text) => text.length <= MAX_QUERY_LENGTH);
}

/** A number is what an id or a key looks like, so someone who typed only numbers probably meant those. */
export function namesOnlyNumbers(query: Query): boolean {
  return bareWords(query).every(({ keys }) => /^#?\d+$/.test(keys[0]?.join('*') ?? ''));
}
