import { hold, release } from './hold';
import { get, set, unset } from './policy';
import { prune } from './prune';

export const retention = { get, set, unset, hold, release, prune };
