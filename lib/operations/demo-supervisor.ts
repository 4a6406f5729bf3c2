import { createORPCClient, ORPCError } from '@orpc/client';
import { RPCLink } from '@orpc/client/fetch';
import type { z } from 'zod';
import type { DemoState, demoInputs, Frame, ShopOrder } from '@/lib/domain/demo';
import { type ErrorCode, errorStatuses, OutdeckError } from '@/lib/domain/errors';

type Input<Name extends keyof typeof demoInputs> = z.input<(typeof demoInputs)[Name]>;

/** What the demo's supervisor can be asked. lib/demo/control.ts serves it. */
export type Supervisor = {
  ping(): Promise<boolean>;
  /** The environment variables that point a command at the demo. */
  settings(): Promise<{ DATABASE_URL: string; REDIS_URL: string } & Record<string, string>>;
  /** A fresh sign-in link, or null without a console. */
  link(input?: undefined, options?: { signal?: AbortSignal }): Promise<string | null>;
  state(): Promise<DemoState>;
  seed(input: Input<'seed'>): Promise<number>;
  traffic(input: Input<'traffic'>): Promise<void>;
  order(input: Input<'order'>): Promise<ShopOrder>;
  place(): Promise<ShopOrder>;
  cancel(input: Input<'order'>): Promise<ShopOrder>;
  outage(input: Input<'outage'>): Promise<void>;
  intervene(input: Input<'intervene'>): Promise<string>;
  experiment(input: Input<'experiment'>): Promise<Frame[]>;
};

function fromWire(error: unknown): OutdeckError {
  if (error instanceof ORPCError && error.code in errorStatuses && error.code !== 'UNAUTHORIZED')
    return new OutdeckError(error.code as ErrorCode, error.message);
  return new OutdeckError('NOT_FOUND', 'The demo is not running. Start it with "npm start" or "outdeck demo".');
}

/** The running demo's supervisor, which alone can touch the demo's processes. */
export function supervisorAt(controlUrl: string): Supervisor {
  const { origin, password } = new URL(controlUrl);
  return createORPCClient<Supervisor>(
    new RPCLink({
      url: origin,
      headers: { authorization: `Bearer ${password}` },
      interceptors: [({ next }) => next().catch((error: unknown) => Promise.reject(fromWire(error)))],
    }),
  );
}
