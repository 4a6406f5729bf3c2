import { createORPCClient } from '@orpc/client';
import { RPCLink } from '@orpc/client/fetch';
import type { InferRouterInputs, InferRouterOutputs, RouterClient } from '@orpc/server';
import { createTanstackQueryUtils } from '@orpc/tanstack-query';
import { withFormLabels } from '@/lib/domain/input-problems';
import type { ExportFormat } from '@/lib/domain/messages';
import type { Router } from '@/lib/operations/router';

export type Inputs = InferRouterInputs<Router>;
export type Outputs = InferRouterOutputs<Router>;

export const client: RouterClient<Router> = createORPCClient(
  new RPCLink({ url: () => `${window.location.origin}/api/rpc` }),
);

/** Query and mutation options for every operation. */
export const api = createTanstackQueryUtils(client);

/** How often a live view asks again. Polling rests while the tab is hidden. */
export const LIVE_MS = 2_000;

/** The most queues that a menu offers. A mistake in a topic's name can make thousands. */
export const MENU_QUEUES = 1_000;

/** What to tell a person about a failed request. `fetch` throws a TypeError when it gets no answer. */
export function errorMessage(error: Error): string {
  return error instanceof TypeError
    ? 'The Outdeck server does not answer. Check that it is running.'
    : withFormLabels(error);
}

const messagesUrl = (outbox: string): string => `/api/v1/outboxes/${encodeURIComponent(outbox)}/messages`;

export function exportUrl(outbox: string, q: string, format: ExportFormat): string {
  return `${messagesUrl(outbox)}/export?${new URLSearchParams({ q, format })}`;
}

export function payloadUrl(outbox: string, id: string): string {
  return `${messagesUrl(outbox)}/${id}/payload`;
}
