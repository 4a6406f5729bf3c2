import { z } from 'zod';
import { durationShape } from './durations';
import { sizeShape } from './sizes';

const MAX_PAYLOAD_BYTES = 64 << 20;

/** Takes a duration as people type it and gives whole seconds. */
export const secondsShape = durationShape.transform((milliseconds) => Math.ceil(milliseconds / 1000));

/** What `outdeck config` sets. */
export const configShape = z.strictObject({
  maxPayloadBytes: sizeShape(MAX_PAYLOAD_BYTES).optional().describe('Bytes, or a size such as 8 MiB'),
  idempotencyWindow: secondsShape.optional().describe('How long an idempotency key is remembered, such as 7d'),
  overdueAfter: secondsShape.optional().describe('How long a due message waits before it counts as stuck'),
  keepCompletedJobs: secondsShape.optional().describe("How long Outdeck's completed jobs stay in Redis"),
});
export type Config = Record<keyof typeof configShape.shape, number>;
