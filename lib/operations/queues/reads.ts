import { list } from './list';

export const queueReads = { list };
