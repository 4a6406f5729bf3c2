import { limit } from './limit';
import { pause, resume } from './pause';

export const queueControls = { pause, resume, limit };
