import { z } from 'zod';

/** Each has a section in docs/troubleshooting.md. Within a severity, findings are shown in this order. */
export const findingCodes = [
  'postgres-down',
  'schema-behind',
  'schema-ahead',
  'redis-down',
  'redis-read-only',
  'redis-full',
  'redis-moved',
  'no-worker',
  'worker-stalled',
  'resending-stopped',
  'queue-refusing',
  'redis-lost-data',
  'falling-behind',
  'key-blocked',
  'messages-failed',
  'messages-overdue',
  'consumers-failing',
  'no-consumer',
  'queue-paused',
  'queue-throttled',
  'attachment-failing',
  'attachment-behind',
  'wal-unavailable',
  'loop-failing',
  'long-transaction',
  'redis-evicting',
  'finished-jobs-piling-up',
  'redis-not-persistent',
  'redis-unchecked',
] as const;
export type FindingCode = (typeof findingCodes)[number];

/** `critical`: delivery has stopped or jobs are at risk. `warning`: some messages need a person, or soon will. */
export const severities = ['critical', 'warning'] as const;

export const findingShape = z.object({
  code: z.enum(findingCodes),
  severity: z.enum(severities),
  subject: z.string().nullable().describe('The queue, table or loop concerned. With the code, it names the finding.'),
  message: z.string(),
  evidence: z.array(z.string()),
  next: z.object({
    text: z.string(),
    link: z.string().describe('A path in the console'),
    command: z.string().nullable().describe('A shell command, quoted and ready to paste'),
  }),
});
export type Finding = z.infer<typeof findingShape>;

/** A failure that comes to block a key is the same trouble as before. */
export function findingId({ code, subject }: Pick<Finding, 'code' | 'subject'>): string {
  const kind = code === 'key-blocked' ? 'messages-failed' : code;
  return subject === null ? kind : `${kind}:${subject}`;
}

/** These rank alike, so they stay as they were found: the queue with the most stuck messages first. */
const stuckCodes: FindingCode[] = ['key-blocked', 'messages-failed', 'messages-overdue', 'consumers-failing'];

function rankOf(code: FindingCode): number {
  return findingCodes.indexOf(stuckCodes.includes(code) ? 'key-blocked' : code);
}

export function byUrgency(a: Finding, b: Finding): number {
  return severities.indexOf(a.severity) - severities.indexOf(b.severity) || rankOf(a.code) - rankOf(b.code);
}
