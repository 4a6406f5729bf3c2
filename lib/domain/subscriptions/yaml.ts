import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  visit,
} from 'yaml';
import { OutdeckError } from '../errors';
import { formatBytes, formatCount } from '../format';

const MAX_BYTES = 512 * 1_024;
const MAX_ALIASES = 2_000;
const MAX_VALUES = 200_000;
const MAX_DEPTH = 20;

const STAR_ADVICE = 'YAML reads a word that starts with * as an alias. Put a pattern in quotes, as in "*-paid".';
const ADVICE: Record<string, string> = {
  BAD_ALIAS: STAR_ADVICE,
  BAD_SCALAR_START: 'A value that starts with @, % or ` needs quotes. If this is a Markdown fence, remove it.',
  MULTIPLE_DOCS: 'A second document starts here. The file must hold only one.',
  NON_STRING_KEY: `A name must be text. Put one that starts with *, { or [ in quotes, as in "*-paid".`,
  RESOURCE_EXHAUSTION: 'It is nested too deeply.',
  TAB_AS_INDENT: 'YAML is indented with spaces, and this line has a tab.',
  TAG_RESOLVE_FAILED: 'YAML reads a word that starts with ! as a tag. Put it in quotes.',
};

export function mistake(text: string, line?: number): OutdeckError {
  return new OutdeckError('BAD_INPUT', `${line ? `Line ${line}: ` : ''}${text} Nothing was changed.`, { line });
}

export type Path = readonly PropertyKey[];

/** A YAML text as plain values, which can tell where each of them was written. */
export class YamlFile {
  readonly value: unknown;
  private readonly lines = new LineCounter();
  private readonly document: Document;
  private readonly anchored = new Map<Node, Node>();

  constructor(given: string) {
    if (given.length > MAX_BYTES || new TextEncoder().encode(given).length > MAX_BYTES)
      throw mistake(`The file is larger than ${formatBytes(MAX_BYTES)}.`);
    // Text from a web page has no-break spaces, which YAML takes for letters. Only in quotes can they be meant.
    const text = given.replace(/\r\n?/g, '\n').replace(/^[^"'\n]+/gm, (unquoted) => unquoted.replaceAll('\u00a0', ' '));
    // The library's own check for repeated keys takes quadratic time.
    const options = { lineCounter: this.lines, prettyErrors: false, stringKeys: true, uniqueKeys: false, merge: true };
    this.document = parseDocument(text, options);
    const [error] = [...this.document.errors, ...this.document.warnings].sort((a, b) => a.pos[0] - b.pos[0]);
    if (error) {
      const advice = ADVICE[error.code] ?? `This is not valid YAML: ${error.message.slice(0, 200)}.`;
      const { line } = this.lines.linePos(error.pos[0]);
      // A pattern that starts with * and has no quotes makes the parser stumble only on the line after it.
      const starred = text.split('\n', line).findLastIndex((each, at) => at >= line - 2 && /^\s*\*/.test(each));
      throw starred < 0 ? mistake(advice, line) : mistake(STAR_ADVICE, starred + 1);
    }
    this.checkNodes();
    this.checkSize(this.document.contents, 0, { values: 0 });
    this.value = this.document.toJS({ maxAliasCount: -1 });
  }

  /** The line of the value's name, or of the nearest thing around it that the file has. */
  lineOf(path: Path): number {
    return this.lineAt(this.find(path).named);
  }

  /** A value as it was typed, if it has no quotes. YAML makes numbers of `010` and `1e3`, and nothing of `~`. */
  sourceOf(path: Path): string | undefined {
    const { value } = this.find(path);
    return isScalar(value) && value.type === 'PLAIN' ? value.source : undefined;
  }

  private lineAt(node: unknown): number {
    return this.lines.linePos((isNode(node) && node.range?.[0]) || 0).line;
  }

  private resolved(node: unknown): unknown {
    return isAlias(node) ? this.anchored.get(node) : node;
  }

  private child(node: unknown, step: PropertyKey): { named: unknown; value: unknown } | undefined {
    if (isSeq(node)) return { named: node.items[Number(step)], value: node.items[Number(step)] };
    if (!isMap(node)) return undefined;
    const pairNamed = (name: PropertyKey) => node.items.find(({ key }) => isScalar(key) && key.source === name);
    const pair = pairNamed(step);
    if (pair) return { named: pair.key, value: pair.value };
    const merged = this.resolved(pairNamed('<<')?.value);
    const sources = isSeq(merged) ? merged.items : [merged];
    return sources.map((source) => this.child(this.resolved(source), step)).find(Boolean);
  }

  private find(path: Path): { named: unknown; value: unknown } {
    let found = { named: this.document.contents as unknown, value: this.document.contents as unknown };
    for (const step of path) {
      const next = this.child(found.value, step);
      if (!next) return { named: found.named, value: undefined };
      found = { named: next.named, value: this.resolved(next.value) };
    }
    return found;
  }

  private checkNodes(): void {
    const anchors = new Map<string, Node>();
    visit(this.document, {
      Node: (_key, node, { length: depth }) => {
        const refuse = (text: string): never => {
          throw mistake(text, this.lineAt(node));
        };
        // A level of nesting is a collection and a pair.
        if (depth > 2 * MAX_DEPTH) refuse('It is nested too deeply.');
        if (isAlias(node)) this.anchored.set(node, anchors.get(node.source) ?? refuse(STAR_ADVICE));
        else if (node.anchor) anchors.set(node.anchor, node);
        if (this.anchored.size > MAX_ALIASES) refuse(`The file has more than ${formatCount(MAX_ALIASES)} aliases.`);
        if (isScalar(node) && /[\0\p{Surrogate}\uFFFD]/u.test(String(node.value)))
          refuse('It has a character that is not valid text. Save the file as UTF-8.');
        if (isScalar(node) && node.type === 'PLAIN' && /^[“”„‘’]/.test(String(node.source)))
          refuse('It has typographic quotes. Write straight ones: "');
        if (isMap(node)) this.checkNames(node.items);
      },
    });
  }

  private checkNames(pairs: { key: unknown }[]): void {
    const seen = new Map<string, unknown>();
    for (const { key } of pairs) {
      const name = isScalar(key) ? String(key.source).trim() : '';
      if (seen.has(name))
        throw mistake(
          `${name.slice(0, 255)} is given twice, first on line ${this.lineAt(seen.get(name))}.`,
          this.lineAt(key),
        );
      seen.set(name, key);
    }
  }

  /** Follows aliases, with which a small file can stand for a huge one or contain itself. */
  private checkSize(node: unknown, depth: number, total: { values: number }): void {
    if (++total.values > MAX_VALUES || depth > MAX_DEPTH)
      throw mistake('With its aliases written out, the file would be too large.', this.lineAt(node));
    const value = this.resolved(node);
    if (isSeq(value)) for (const item of value.items) this.checkSize(item, depth + 1, total);
    for (const { key, value: inner } of isMap(value) ? value.items : []) {
      const merged = isScalar(key) && key.type === 'PLAIN' && key.source === '<<' ? this.resolved(inner) : undefined;
      if (merged !== undefined && !(isSeq(merged) ? merged.items : [merged]).every((one) => isMap(this.resolved(one))))
        throw mistake('<< must be followed by the alias of some settings.', this.lineAt(key));
      this.checkSize(inner, depth + 1, total);
    }
  }
}
