import pTimeout from 'p-timeout';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { assertSchemaCurrent } from '@/lib/store/migrations';
import type { Fleet } from '../outbox';

const DEADLINE_MS = 3_000;

/**
 * The console is ready when people can sign in. It is needed most while Redis or an outbox is down, so those do not
 * count. Anyone may ask, and so the answer holds a code and no address.
 */
export async function webReadiness({ home }: Fleet): Promise<{ ready: boolean; code?: string }> {
  try {
    const message = new OutdeckError('POSTGRES_UNAVAILABLE', 'Postgres did not answer.');
    await pTimeout(assertSchemaCurrent(home), { milliseconds: DEADLINE_MS, message });
    return { ready: true };
  } catch (error) {
    return { ready: false, code: isOutdeckError(error) ? error.code : 'INTERNAL' };
  }
}
