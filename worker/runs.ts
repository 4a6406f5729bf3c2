import type { Loop } from './loop';

export const runLoops: Loop[] = [];
