import type { Pattern } from '../patterns';
import { badQuery, type Span } from './terms';

export interface Value extends Span {
  pattern: Pattern;
}

/** One term as it was typed, before its field gives the values a meaning. */
export interface Token extends Span {
  negated: boolean;
  field: (Span & { name: string }) | undefined;
  values: Value[];
}

/** Phones and chat programs turn straight quotes into curled ones. */
const CLOSING_QUOTES: Readonly<Record<string, string>> = { '"': '"', "'": "'", '“': '”', '‘': '’' };
const FIELD = /^((?:[^\s:,"'“‘]|(?<=[.[])"[^"]*")+):/;
const BRACKET = /^\(/;
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t' };

class Reader {
  private at = 0;

  constructor(private readonly text: string) {}

  tokens(): Token[] {
    const tokens: Token[] = [];
    for (this.take(/^\s+/); this.at < this.text.length; this.take(/^\s+/)) {
      if (!this.take(/^(AND|&&)(\s|$)/)) tokens.push(this.token());
    }
    return tokens;
  }

  private token(): Token {
    const start = this.at;
    this.refuseAlternatives(/^(OR|\|\|)(?=\s|$)/);
    const negated = this.take(/^([-!]|NOT\s+)/) !== undefined;
    this.refuseAlternatives(BRACKET);
    const fieldStart = this.at;
    const name = this.take(FIELD)?.slice(0, -1);
    const field = name === undefined ? undefined : { name, start: fieldStart, end: this.at - 1 };
    const values: Value[] = [];
    do {
      // A space may follow a colon or a comma, unless the next term begins there.
      if (this.at > fieldStart) this.take(/^\s+(?=\S)(?![-!]?[a-z][^\s:,"']*:)/i);
      this.refuseAlternatives(BRACKET);
      const value = this.value();
      if (value.end > value.start) values.push(value);
    } while (this.take(/^,/));
    return { negated, field, values, start, end: this.at };
  }

  private refuseAlternatives(shape: RegExp): void {
    const start = this.at;
    if (!this.take(shape)) return;
    const hint = 'Every term must hold. For alternatives, list the values: queue:a,b.';
    throw badQuery({ start, end: this.at }, 'A query has no OR and no brackets.', hint);
  }

  private value(): Value {
    const start = this.at;
    const dateAndTime = this.take(/^\d{4}-\d\d-\d\d \d\d?:\d\d[^\s,]*( UTC\b)?/i);
    const pattern = [dateAndTime ?? ''];
    for (let next = this.text[this.at]; next && !/[\s,]/.test(next); next = this.text[this.at]) {
      // An apostrophe inside a word, as in o'brien, opens no quote.
      const closing = next === '"' || this.at === start ? CLOSING_QUOTES[next] : undefined;
      this.at += 1;
      if (next === '*') pattern.push('');
      else pattern[pattern.length - 1] += closing ? this.quoted(closing) : next;
    }
    return { pattern, start, end: this.at };
  }

  private quoted(closing: string): string {
    const start = this.at - 1;
    let content = '';
    while (this.at < this.text.length) {
      const next = this.text[this.at++];
      if (next === closing) return content;
      const escaped = next === '\\' ? this.take(/^[\\"'nrt]/) : undefined;
      content += escaped ? (ESCAPES[escaped] ?? escaped) : next;
    }
    throw badQuery({ start, end: this.text.length }, 'This quote is never closed.', `Add ${closing} after the value.`);
  }

  private take(shape: RegExp): string | undefined {
    const taken = shape.exec(this.text.slice(this.at))?.[0];
    this.at += taken?.length ?? 0;
    return taken;
  }
}

export function tokenise(text: string): Token[] {
  return new Reader(text).tokens();
}
