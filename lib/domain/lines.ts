import { z } from 'zod';
import { countShape, messageShape } from './messages';
import { stopShape } from './seen';

// What waits in a queue for its key or for its tenant's turn.

/** What the first message of a held key is doing, in words that follow "its message" or "its job". */
export const holdWords = {
  running: 'is running',
  delayed: 'waits for another attempt',
  unreleased: 'has not been released',
  retrying: 'waits to be sent again',
  failed: 'failed',
} as const;
export type KeyHold = keyof typeof holdWords;

const heldKeyShape = z.object({
  key: z.string(),
  hold: z
    .enum(Object.keys(holdWords) as [KeyHold, ...KeyHold[]])
    .describe('`delayed`: its job backs off. `retrying`: the relay does. `unreleased`: the job before it is gone'),
  since: z.string().describe('For a job that has had several attempts, when it was added'),
  waiting: countShape.describe('The later messages with this key'),
  message: messageShape.describe('The message that holds the key'),
});
export type HeldKeyView = z.infer<typeof heldKeyShape>;

export const heldKeysShape = z.object({
  items: z.array(heldKeyShape).describe('Those held longest come first'),
  complete: z.boolean().describe('False when there may be more held keys than these'),
  redisError: z.string().nullable().describe('Set when the keys that jobs hold are unknown'),
});
export type HeldKeys = z.infer<typeof heldKeysShape>;

const tenantShape = z.object({
  tenant: z.string(),
  backlog: countShape.describe('Its due messages that wait in Postgres'),
  lagSeconds: z.number().nullable().describe('How long the oldest of them has waited. Null where that is unknown'),
  pause: stopShape.nullable(),
});
export type TenantView = z.infer<typeof tenantShape>;

export const tenantsShape = z.object({
  items: z.array(tenantShape).describe('The largest backlogs, and the paused tenants'),
  complete: z.boolean().describe('False when more tenants than these may have a backlog or a pause'),
});
export type Tenants = z.infer<typeof tenantsShape>;

export const waitReasons = {
  key: 'It waits for the earlier messages with its key.',
  turn: "It waits for its tenant's turn.",
  tenant: 'Its tenant is paused on this queue.',
} as const;
export type WaitReason = keyof typeof waitReasons;
export const waitReasonShape = z.enum(Object.keys(waitReasons) as [WaitReason, ...WaitReason[]]);
