import { charts } from './charts';
import { doctor } from './doctor';
import { fleet, outboxes } from './fleet';
import { status } from './status';
import { workers } from './workers';

export const health = { status, charts, doctor, fleet, outboxes, workers };
