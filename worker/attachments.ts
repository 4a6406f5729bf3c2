import type { Loop } from './loop';

export const attachmentLoops: Loop[] = [];
