import type { Loop } from './loop';

export const monitoringLoops: Loop[] = [];
