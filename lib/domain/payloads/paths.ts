import { fitsPattern, type Pattern } from '../patterns';

/** Stands for any number of levels, also none. */
const ANY_LEVELS = '*';

export type PayloadPath = readonly (Pattern | typeof ANY_LEVELS)[];

/** Reads `card.number`, `*.email`, `items[0].sku`, `items[*].sku` or `"a b".c`. Case is ignored. */
export function parsePayloadPath(text: string): PayloadPath {
  const names = text
    .toLowerCase()
    .replace(/^\s*\$(?=[.[])|\[\*?\]|"|^\s+|\s+$/g, '')
    .split(/[.[\]]/);
  return names.filter(Boolean).map((name) => (/^\*+$/.test(name) ? ANY_LEVELS : name.split('*')));
}

/** What is left of each path that still fits, at some place in a payload. An empty rest has arrived. */
export type Trail = readonly PayloadPath[];

function skippingWildcards(rest: PayloadPath): PayloadPath[] {
  return rest[0] === ANY_LEVELS ? [rest, ...skippingWildcards(tailOf(rest))] : [rest];
}

/** Shared tails let a Set drop the repeats that wildcards would otherwise multiply. */
const tails = new WeakMap<PayloadPath, PayloadPath>();

function tailOf(path: PayloadPath): PayloadPath {
  const tail = tails.get(path) ?? path.slice(1);
  tails.set(path, tail);
  return tail;
}

function stepInto(trail: Trail, name: string): Trail {
  const rests = trail.flatMap((rest) => {
    const [next] = rest;
    if (next === ANY_LEVELS) return skippingWildcards(rest);
    return next && fitsPattern(name, next) ? skippingWildcards(tailOf(rest)) : [];
  });
  return rests.length > 1 ? [...new Set(rests)] : rests;
}

export function startTrail(paths: readonly PayloadPath[]): Trail {
  return paths.flatMap(skippingWildcards);
}

/** A key with dots counts as nested keys, so `card.number` also finds {"card.number": …}. */
export function intoKey(trail: Trail, key: string): Trail {
  return key.toLowerCase().split('.').reduce(stepInto, trail);
}

/** A path may name an item's index or pass straight through the array. */
export function intoItem(trail: Trail, index: number): Trail {
  const byIndex = stepInto(trail, String(index));
  return byIndex.length === 0 ? trail : [...new Set([...trail, ...byIndex])];
}

export function hasArrived(trail: Trail): boolean {
  return trail.some((rest) => rest.length === 0);
}

/** Whether everything that `path` can name lies at or under one of `covers`. */
export function isCovered(path: PayloadPath, covers: readonly PayloadPath[]): boolean {
  let trail = startTrail(covers);
  for (const step of path) {
    const name = step === ANY_LEVELS ? ANY_LEVELS : step.join('*');
    trail = /^\d+$/.test(name) ? intoItem(trail, Number(name)) : intoKey(trail, name);
    if (hasArrived(trail)) return true;
  }
  return false;
}

const MAX_DEPTH = 5;

function collect(value: unknown, path: string[], paths: Set<string>): void {
  if (typeof value !== 'object' || value === null) {
    if (path.length > 0) paths.add(path.join('.'));
  } else if (path.length < MAX_DEPTH) {
    const children = Array.isArray(value) ? value.slice(0, 3).filter((item) => !Array.isArray(item)) : [];
    for (const item of children) collect(item, path, paths);
    if (Array.isArray(value)) return;
    for (const [key, child] of Object.entries(value))
      if (/^[\p{L}\p{N}_$@-]+$/u.test(key)) collect(child, [...path, key], paths);
  }
}

/** The paths to the values in some small payloads, as a query would write them. */
export function pathsIn(payloads: readonly string[]): string[] {
  const paths = new Set<string>();
  for (const payload of payloads) collect(JSON.parse(payload), [], paths);
  return [...paths];
}

/** The key at which a path ends, leaving aside indexes and levels. A path with no such key fits any. */
export function lastName(path: PayloadPath): Pattern {
  return path.filter((step) => step !== ANY_LEVELS).findLast((name) => !/^\d+$/.test(name.join('*'))) ?? ['', ''];
}
