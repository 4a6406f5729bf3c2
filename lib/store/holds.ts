import { raw } from 'sql-template-tag';
import { placesThatHoldKeys } from '@/lib/domain/eligibility';

/** For `hold IN …`. Spelled out, not a parameter, because the planner must match it with a partial index. */
export const keyHolds = raw(`('${placesThatHoldKeys.join("', '")}')`);
