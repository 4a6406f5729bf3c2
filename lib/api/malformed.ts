import type { IncomingMessage } from 'node:http';
import { parseAndValidateFlightRouterState } from 'next/dist/server/app-render/parse-and-validate-flight-router-state.js';
import { OutdeckError } from '@/lib/domain/errors';

const PAGE_METHODS = ['GET', 'HEAD'];
const API_METHODS = [...PAGE_METHODS, 'POST', 'PUT', 'PATCH', 'DELETE'];

function refuseUnreadable(message: string, read: () => unknown): void {
  try {
    read();
  } catch {
    throw new OutdeckError('BAD_INPUT', message);
  }
}

/** Refuses the requests that Next.js would answer with a 500, or with no error body, before any handler saw them. */
export function refuseMalformed({ method = '', url = '', headers }: IncomingMessage): void {
  const [path = ''] = url.split('?', 1);
  const allow = /^\/api(\/|$)/.test(path) ? API_METHODS : PAGE_METHODS;
  if (!allow.includes(method))
    throw new OutdeckError('METHOD_NOT_ALLOWED', `This path does not take ${method}.`, { allow });
  refuseUnreadable('The path is not valid percent-encoded UTF-8. Write a % as %25.', () => decodeURIComponent(path));
  refuseUnreadable('The header Next-Router-State-Tree is not valid.', () =>
    parseAndValidateFlightRouterState(headers['next-router-state-tree']),
  );
}
