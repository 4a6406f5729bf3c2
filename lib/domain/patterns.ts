/** The literal pieces between a glob's stars: `order-*` is ['order-', '']. One piece is an exact value. */
export type Pattern = readonly string[];

export function exactValue(pattern: Pattern): string | undefined {
  return pattern.length === 1 ? pattern[0] : undefined;
}

/** Takes each piece at its first place, so no pattern can make it backtrack. */
export function fitsPattern(text: string, pattern: Pattern): boolean {
  const first = pattern[0] ?? '';
  if (pattern.length === 1) return text === first;
  if (!text.startsWith(first)) return false;
  let from = first.length;
  for (const piece of pattern.slice(1, -1)) {
    const at = text.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  const last = pattern.at(-1) ?? '';
  return text.length - last.length >= from && text.endsWith(last);
}

export function fitsAny(text: string, patterns: readonly Pattern[]): boolean {
  return patterns.some((pattern) => fitsPattern(text, pattern));
}
