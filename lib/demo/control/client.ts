import { createORPCClient, ORPCError } from '@orpc/client';
import { RPCLink } from '@orpc/client/fetch';
import type { RouterClient } from '@orpc/server';
import { type ErrorCode, errorStatuses, OutdeckError } from '@/lib/domain/errors';
import type { controlRouter } from './server';

export type Supervisor = RouterClient<typeof controlRouter>;

function fromWire(error: unknown): OutdeckError {
  if (error instanceof ORPCError && error.code in errorStatuses && error.code !== 'UNAUTHORIZED')
    return new OutdeckError(error.code as ErrorCode, error.message);
  return new OutdeckError('NOT_FOUND', 'The demo is not running. Start it with "npm start" or "outdeck demo".');
}

/** The running demo's supervisor, which alone can touch the demo's processes. */
export function supervisorAt(controlUrl: string): Supervisor {
  const { origin, password } = new URL(controlUrl);
  return createORPCClient(
    new RPCLink({
      url: origin,
      headers: { authorization: `Bearer ${password}` },
      interceptors: [({ next }) => next().catch((error: unknown) => Promise.reject(fromWire(error)))],
    }),
  );
}
