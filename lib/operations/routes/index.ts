import { remove } from './delete';
import { list } from './list';
import { resolve } from './resolve';
import { set } from './set';

export const routes = { list, set, delete: remove, resolve };
