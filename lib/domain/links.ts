/** The path of one of an outbox's pages; the overview without `page`. */
export function outboxPath(outbox: string, page = '', parameters: Record<string, string> = {}): string {
  const search = new URLSearchParams(parameters).toString();
  return `/o/${encodeURIComponent(outbox)}${page && `/${page}`}${search && `?${search}`}`;
}

/** The name is a parameter, because a queue may be called `..` or have a slash. */
export function queuePath(outbox: string, name: string): string {
  return outboxPath(outbox, 'queues/view', { name });
}
