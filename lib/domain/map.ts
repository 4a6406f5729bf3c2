import { z } from 'zod';
import { type FindingCode, findingCodes, findingShape, severities } from './findings';
import { queueShape } from './health';

/** The most topics, and the most queues, on one map. A mistake in a topic's name can make thousands. */
export const MAX_MAPPED = 1_000;

const flowShape = z.object({
  topic: z.string().nullable().describe('Null where no topic with messages takes this way'),
  route: z.string().nullable().describe("The route's pattern. Null where a topic goes to the queue of its own name"),
  queue: z.string(),
  perSecond: z.number().describe('Messages committed, over the last 20 seconds'),
  estimated: z.boolean().describe('Whether the rate comes from a sample'),
});
export type Flow = z.infer<typeof flowShape>;

const topicShape = z.object({
  name: z.string(),
  lastAt: z.iso.datetime().describe('When its newest message was committed'),
  unconsumed: z.boolean().describe('Whether each of its queues is known to have no consumer'),
});

const troubleShape = z.object({
  code: z.enum(findingCodes),
  severity: z.enum(severities),
  at: z.enum(['queue', 'consumers']),
  label: z.string(),
  message: z.string(),
  terms: z.string().describe("Search terms that narrow the queue's messages to those concerned"),
});
export type Trouble = z.infer<typeof troubleShape>;

const mappedQueueShape = queueShape
  .pick({
    name: true,
    pending: true,
    stuck: true,
    causes: true,
    estimated: true,
    atLeast: true,
    completedPerSecond: true,
    jobs: true,
  })
  .extend({
    consumed: z.boolean().nullable().describe('Whether it has a consumer. Null where Redis cannot be asked'),
    trouble: z.array(troubleShape).describe('Its findings, the most urgent first'),
  });
export type MappedQueue = z.infer<typeof mappedQueueShape>;

export const mapShape = z.object({
  flows: z.array(flowShape).describe('Each way from a topic through a route to a queue, as the routes are now'),
  topics: z.array(topicShape),
  queues: z.array(mappedQueueShape),
  outages: z.array(findingShape).describe('Findings that stop delivery on every queue'),
  complete: z.boolean().describe(`False where there are over ${MAX_MAPPED} topics or queues, and some are left out`),
});
export type OutboxMap = z.infer<typeof mapShape>;

const NOT_RELAYED = 'cause:failed,blocked';

/** Where the map marks each finding about a queue, with which words, and which of the queue's messages it concerns. */
export const troubleKinds: Partial<Record<FindingCode, Pick<Trouble, 'at' | 'label' | 'terms'>>> = {
  'resending-stopped': { at: 'queue', label: 'Jobs lost', terms: NOT_RELAYED },
  'queue-refusing': { at: 'queue', label: 'Redis refuses jobs', terms: 'state:pending,stuck' },
  'redis-lost-data': { at: 'queue', label: 'Jobs sent again', terms: '' },
  'falling-behind': { at: 'queue', label: 'Falling behind', terms: 'state:pending,stuck' },
  'key-blocked': { at: 'queue', label: 'Key blocked', terms: NOT_RELAYED },
  'messages-failed': { at: 'queue', label: 'Not relayed', terms: NOT_RELAYED },
  'messages-overdue': { at: 'queue', label: 'Overdue', terms: 'cause:overdue' },
  'queue-paused': { at: 'queue', label: 'Paused', terms: 'state:pending' },
  'tenant-paused': { at: 'queue', label: 'Tenant paused', terms: 'state:pending' },
  'queue-throttled': { at: 'queue', label: 'At its limit', terms: 'state:pending' },
  'paused-in-bullmq': { at: 'queue', label: 'Paused in BullMQ', terms: 'progress:waiting' },
  'consumers-failing': { at: 'consumers', label: 'Failing', terms: 'cause:consumer' },
  'no-consumer': { at: 'consumers', label: 'Jobs are not taken', terms: 'progress:waiting' },
  'wrong-prefix': { at: 'consumers', label: 'Wrong prefix', terms: 'progress:waiting' },
  'consumer-hung': { at: 'consumers', label: 'Hung', terms: 'progress:running' },
  'consumer-slow': { at: 'consumers', label: 'Too slow', terms: 'progress:waiting,running' },
  'key-held': { at: 'consumers', label: 'Key held', terms: 'progress:waiting,running' },
};
