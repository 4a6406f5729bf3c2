const JOB_ID = /^([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})-(\d{1,18})$/;

export function jobIdOf(eventId: string, delivery: string): string {
  return `${eventId}-${delivery}`;
}

/** Undefined for a job that Outdeck did not add. */
export function parseJobId(jobId: string): { eventId: string; delivery: string } | undefined {
  const [, eventId, delivery] = JOB_ID.exec(jobId) ?? [];
  return eventId && delivery ? { eventId, delivery } : undefined;
}

/** Why BullMQ would refuse this queue name, if it would. */
export function queueNameProblem(name: string): string | undefined {
  if (name.trim() === '') return 'A queue name cannot be empty.';
  if (name.includes(':')) return `"${name}" is not a valid BullMQ queue name, because it contains a colon.`;
  if (new TextEncoder().encode(name).length > 255) return 'A queue name cannot be longer than 255 bytes.';
  return undefined;
}
