import type { Loop } from './loop';

export const outcomeLoops: Loop[] = [];
