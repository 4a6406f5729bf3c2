import type { Loop } from './loop';

export const retentionLoops: Loop[] = [];
