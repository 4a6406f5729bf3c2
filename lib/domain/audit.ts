import { z } from 'zod';

const auditEntryShape = z.object({
  id: z.string(),
  at: z.string(),
  actor: z.string(),
  actorKind: z.string().describe('person, token, cli or system'),
  action: z.string().describe('A noun and a verb, such as queue.pause'),
  target: z.string(),
  reason: z.string().nullable(),
  detail: z.record(z.string(), z.unknown()).nullable(),
});
export type AuditEntry = z.infer<typeof auditEntryShape>;

export const auditPageShape = z.object({
  items: z.array(auditEntryShape),
  nextCursor: z.string().nullable().describe('Null at the end. A short or empty page may still have one'),
});
export type AuditPage = z.infer<typeof auditPageShape>;
