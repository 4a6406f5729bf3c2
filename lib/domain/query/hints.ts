import { causes, states, waits } from '../states';
import { nameFields, type Query, queryFields, termsOn } from './terms';
import { momentAt } from './times';

const vocabulary: Record<string, readonly string[]> = { state: states, cause: causes, waiting: waits };

/** The term that a state, cause or wait belongs in. */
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
