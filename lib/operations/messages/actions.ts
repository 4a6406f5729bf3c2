import { z } from 'zod';
import { type Action, actionInput, replayStartInput, runIdShape, runShape } from '@/lib/domain/runs';
import { handOverAll } from '../attachments/hand-over';
import { outboxInput, outboxOperation } from '../operation';
import { usableTargetShape } from '../queues/target';
import { definitions } from '../runs/actions';
import { act } from '../runs/start';
import { edit } from './edit';

const action = (verb: Action, summary: string) =>
  outboxOperation(definitions[verb].role ?? 'operator')
    .route({ method: 'POST', path: `/outboxes/{outbox}/messages/${verb}`, summary, tags: ['Messages'] })
    .output(runShape);

// Strict, so that a mistyped dryRun is refused instead of carried out.
const selection = z.strictObject({ ...outboxInput, ...actionInput });

const { queue } = usableTargetShape.shape;

const retry = action('retry', "Try stuck or pending messages now, keeping their place in their key's order")
  .input(selection)
  .handler(({ input, context }) => act(context, 'retry', input));

const replay = action('replay', "Send a new job for sent messages, at the end of their key's order")
  .input(
    selection.extend({
      ...replayStartInput,
      queue: queue.optional().describe("Only to this queue. The default is each message's own"),
    }),
  )
  .handler(({ input, context }) => act(context, 'replay', input));

const purge = action('purge', 'Discard undelivered messages, and delete the history of sent ones')
  .input(selection)
  .handler(({ input, context }) => act(context, 'purge', input));

const restore = action('restore', "Bring discarded messages back, at the end of their key's order")
  .input(selection.extend({ undo: runIdShape.optional().describe('The run of a purge, in place of q or ids') }))
  .handler(({ input, context }) => act(context, 'restore', input));

const redirect = action('redirect', 'Move stuck or pending messages to another queue')
  .input(selection.extend({ queue }))
  .handler(({ input, context }) => act(context, 'redirect', input));

const erase = action('erase', 'Remove every trace of the matching events from Postgres and Redis, for good')
  .input(
    selection
      .pick({ outbox: true, reason: true, dryRun: true })
      .extend({ q: actionInput.q.unwrap().describe('A query') }),
  )
  .handler(async ({ input, context }) => {
    // The rows that a trigger has copied are Outdeck's to erase, and a query finds them only as messages.
    if (!input.dryRun) await handOverAll(context.outbox, undefined, { onlyCaptured: true });
    return act(context, 'erase', input);
  });

export const messageActions = { retry, replay, purge, restore, redirect, erase, edit };
