import { list } from './list';

export const audit = { list };
