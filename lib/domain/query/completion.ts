import { parseQuery } from './parse';
import { type Query, queryProblemOf, type Span } from './terms';

/** What is being typed at the caret: a field's name, or one of a field's values. */
export interface Completion extends Span {
  field: string | undefined;
  typed: string;
  /** The terms before it, which narrow what is worth suggesting. */
  context: Query;
}

const WORDS = /(?:"(?:[^"\\]|\\.)*"?|[^\s"])+/g;
const VALUES = /(?:"(?:[^"\\]|\\.)*"?|[^,"])+/g;

/** The match that the caret is in or just after, or an empty one at the caret. */
function around(text: string, shape: RegExp, { start, end }: Span, caret: number): Span {
  const spans = [...text.slice(start, end).matchAll(shape)].map((found) => ({
    start: start + found.index,
    end: start + found.index + found[0].length,
  }));
  return spans.find((span) => span.start <= caret && caret <= span.end) ?? { start: caret, end: caret };
}

function contextOf(text: string): Query {
  try {
    return parseQuery(text);
  } catch (error) {
    if (queryProblemOf(error)) return parseQuery('');
    throw error;
  }
}

/** Unlike the parser, it takes half-typed text, such as an open quote. */
export function completionAt(text: string, caret: number): Completion {
  const word = around(text, WORDS, { start: 0, end: text.length }, caret);
  const context = contextOf(text.slice(0, word.start));
  const [head = '', sign = '', field] = /^([-!]?)(?:([^:"]+):)?/.exec(text.slice(word.start, caret)) ?? [];
  if (field === undefined) {
    const start = word.start + sign.length;
    const end = start + (/^[^:\s]*:?/.exec(text.slice(start, word.end))?.[0].length ?? 0);
    return { start, end, field, typed: text.slice(start, caret), context };
  }
  const value = around(text, VALUES, { start: word.start + head.length, end: word.end }, caret);
  return { ...value, field, typed: text.slice(value.start, caret).replace(/^"|["*]$/g, ''), context };
}
