import { retentionPass } from '@/lib/operations/retention/pass';
import { backgroundLoop } from './background';
import type { Loop } from './loop';

export const retentionLoops: Loop[] = [backgroundLoop('retention', 60_000, (outbox) => () => retentionPass(outbox))];
