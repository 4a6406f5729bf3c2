import { confirmMove } from './confirm-move';

export const relay = { confirmMove };
