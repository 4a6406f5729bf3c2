import { z } from 'zod';

interface FindingKind {
  /** Nothing is sent while it lasts. */
  isOutage?: true;
  /** It cannot be checked during an outage, so its alert stays open until the outage ends. */
  hiddenByOutage?: true;
  /** How long it must last before an alert goes out, where that is not the default. */
  alertAfterSeconds?: number;
  /** For findings about one queue's messages: the search that lists them on every queue. */
  query?: string;
}

/**
 * Every kind of finding, in the order in which those of one severity are shown. To add one: list it here, write its
 * rule in lib/operations/health/diagnose, and give it a section in docs/troubleshooting.md.
 */
const kinds = {
  'postgres-down': {},
  'schema-behind': {},
  'schema-ahead': {},
  'redis-down': { isOutage: true },
  'redis-read-only': { isOutage: true },
  'redis-full': { isOutage: true },
  'redis-moved': { isOutage: true },
  'no-worker': { isOutage: true },
  'worker-stalled': { isOutage: true },
  'resending-stopped': { query: 'cause:failed' },
  'queue-refusing': { hiddenByOutage: true },
  'redis-lost-data': {},
  'too-many-queues': { hiddenByOutage: true },
  'falling-behind': { hiddenByOutage: true },
  'key-blocked': { query: 'cause:failed' },
  'messages-failed': { query: 'cause:failed' },
  'messages-overdue': { hiddenByOutage: true, query: 'cause:overdue' },
  'consumers-failing': { query: 'cause:consumer' },
  'wrong-prefix': { hiddenByOutage: true },
  'no-consumer': { hiddenByOutage: true },
  'paused-in-bullmq': { hiddenByOutage: true },
  'consumer-hung': { hiddenByOutage: true, alertAfterSeconds: 8 },
  'consumer-slow': { hiddenByOutage: true, alertAfterSeconds: 8 },
  'key-held': { hiddenByOutage: true },
  'queue-paused': {},
  'tenant-paused': {},
  'queue-throttled': { hiddenByOutage: true },
  'attachment-failing': {},
  'attachment-behind': {},
  'wal-unavailable': {},
  'loop-failing': { hiddenByOutage: true },
  'prepared-transaction': { alertAfterSeconds: 60 },
  'long-transaction': { hiddenByOutage: true, alertAfterSeconds: 300 },
  'redis-evicting': { hiddenByOutage: true },
  'finished-jobs-piling-up': { hiddenByOutage: true },
  'redis-not-persistent': { hiddenByOutage: true },
  'redis-unchecked': {},
} satisfies Record<string, FindingKind>;

export type FindingCode = keyof typeof kinds;
export const findingKinds: Record<FindingCode, FindingKind> = kinds;
export const findingCodes = Object.keys(kinds) as [FindingCode, ...FindingCode[]];

/** `critical`: delivery has stopped or jobs are at risk. `warning`: some messages need a person, or soon will. */
export const severities = ['critical', 'warning'] as const;

export const findingShape = z.object({
  code: z.enum(findingCodes),
  severity: z.enum(severities),
  subject: z.string().nullable().describe('The queue, table or loop concerned. With the code, it names the finding.'),
  subjects: z.array(z.string()).optional().describe('Where this stands for many findings, the subject of each'),
  reason: z.string().optional().describe('What tells causes of one kind apart, such as the error of failing consumers'),
  message: z.string(),
  evidence: z.array(z.string()),
  next: z.object({
    text: z.string(),
    link: z.string().describe('A path in the console'),
    command: z.string().nullable().describe('A shell command, quoted and ready to paste'),
  }),
});
export type Finding = z.infer<typeof findingShape>;

/** A failed message that later blocks its key keeps its id, so that its alert is not resolved and opened again. */
export function findingId({ code, subject, reason }: Pick<Finding, 'code' | 'subject' | 'reason'>): string {
  const kind = code === 'key-blocked' ? 'messages-failed' : code;
  if (subject !== null) return `${kind}:${subject}`;
  return reason === undefined ? kind : `${kind} because ${reason}`;
}

const lateCodes: FindingCode[] = ['wrong-prefix', 'no-consumer', 'paused-in-bullmq', 'consumer-hung', 'consumer-slow'];

/** Whether jobs are not being finished in time, on this queue or else on any. */
export function hasLateJobs(findings: Finding[], queue?: string): boolean {
  return findings.some(
    ({ code, subject, subjects = [subject] }) => lateCodes.includes(code) && (!queue || subjects.includes(queue)),
  );
}

/** These share a rank, so that the queue with the most stuck messages comes first whatever their cause. */
const stuckCodes: FindingCode[] = ['key-blocked', 'messages-failed', 'messages-overdue', 'consumers-failing'];

function rankOf(code: FindingCode): number {
  return findingCodes.indexOf(stuckCodes.includes(code) ? 'key-blocked' : code);
}

export function byUrgency(a: Finding, b: Finding): number {
  return severities.indexOf(a.severity) - severities.indexOf(b.severity) || rankOf(a.code) - rankOf(b.code);
}

/** The body of a webhook. An opening and its resolution share `alertId`. */
export type Notice = {
  type: 'finding.opened' | 'finding.resolved';
  alertId: string;
  outbox: string;
  environment: string | null;
  finding: Finding;
  /** Where the console shows it. */
  url: string;
  openedAt: string;
  timestamp: string;
};
