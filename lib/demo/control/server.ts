import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ORPCError } from '@orpc/server';
import { RPCHandler } from '@orpc/server/node';
import { describeError, errorStatuses, isOutdeckError } from '@/lib/domain/errors';
import { newSecret } from '../home';
import { type ControlContext, controlRouter } from './router';

export interface ControlServer {
  /** Holds the token, so it is a secret. */
  url: string;
  close(): void;
}

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

function toWire(error: unknown): unknown {
  if (error instanceof ORPCError) return error;
  const code = isOutdeckError(error) ? error.code : 'SETUP_FAILED';
  return new ORPCError(code, { status: errorStatuses[code], message: describeError(error) });
}

/** The supervisor's private channel: on loopback, and closed to whoever lacks this run's token. */
export async function serveControl(context: ControlContext): Promise<ControlServer> {
  const token = newSecret();
  const handler = new RPCHandler(controlRouter, {
    interceptors: [({ next }) => next().catch((error: unknown) => Promise.reject(toWire(error)))],
  });
  const server = createServer(async (request, response) => {
    const allowed = timingSafeEqual(digest(request.headers.authorization ?? ''), digest(`Bearer ${token}`));
    if (!allowed) return response.writeHead(401).end();
    const { matched } = await handler.handle(request, response, { context });
    return matched || response.writeHead(404).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://demo:${token}@127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
