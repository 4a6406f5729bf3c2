import { cancel, pause, resume } from './control';
import { get, list } from './read';
import { start } from './start';

export const runs = { list, get, start, pause, resume, cancel };
