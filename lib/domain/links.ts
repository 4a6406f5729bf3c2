/** The path of one of an outbox's pages; the overview without `page`. */
export function outboxPath(outbox: string, page = '', parameters: Record<string, string> = {}): string {
  const search = new URLSearchParams(parameters).toString();
  return `/o/${encodeURIComponent(outbox)}${page && `/${page}`}${search && `?${search}`}`;
}
