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
