import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import type { Fleet } from '@/lib/operations/outbox';
import { sweepOnce } from '@/lib/operations/outcomes/sweep';
import { resetOutbox } from '@/lib/operations/reset';
import {
  expectConsumed,
  expectEmitted,
  findMessages,
  makeDue,
  testStateOf,
  type Wanted,
} from '@/lib/operations/test-kit';
import { serialize } from '@/lib/sdk/src/json';
import { rethrow } from './host-log';
import { readOptions } from './options';
import type { EventFilter, TestEvent, TestKit } from './types';

/** Under the 5 seconds that Jest and Vitest allow a test, so the kit's message is the one that shows. */
const waitOptions = z.object({ timeoutMs: z.int().min(0).default(4_000) });

const identifier = z.union([z.string(), z.int(), z.bigint()]).transform(String).optional();
const filterShape = z.strictObject({
  topic: z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)]).optional(),
  queue: z.string().optional(),
  key: identifier,
  tenant: identifier,
  id: z.string().optional(),
  payload: z.unknown().optional(),
});

function refuseUndefined(value: unknown, path: string): void {
  if (value === undefined)
    throw new OutdeckError(
      'BAD_INPUT',
      `${path} is undefined, which would match any event. Leave it out if you mean that.`,
    );
  if (typeof value !== 'object' || value === null || 'toJSON' in value) return;
  for (const [field, inner] of Object.entries(value)) refuseUndefined(inner, `${path}.${field}`);
}

/** A misspelt or undefined field is refused, because ignoring it would make a test pass that should fail. */
function readFilter(filter: EventFilter = {}): Wanted {
  const read = filterShape.safeParse(filter);
  if (!read.success) {
    const problem = z.prettifyError(read.error);
    throw new OutdeckError('BAD_INPUT', `A filter is { ${Object.keys(filterShape.shape).join(', ')} }.\n${problem}`);
  }
  // The same conversions that `emit` makes, so a Date or a BigInt matches what was emitted.
  const payload = read.data.payload === undefined ? undefined : JSON.parse(serialize(read.data.payload));
  refuseUndefined(read.data, 'filter');
  return { ...read.data, payload };
}

function toEvents(messages: Awaited<ReturnType<typeof findMessages>>): TestEvent[] {
  return messages.map((message) => {
    const { id, topic, queue, key, tenant, sendAt } = message;
    const [payload, headers] = [JSON.parse(message.payload), message.headers ?? {}];
    return { id, topic, queue, payload, key, tenant, headers, sendAt, state: testStateOf(message) };
  });
}

export function testKit(fleet: Fleet, actor: Actor): TestKit {
  const outbox = fleet.outbox('default');
  let stopped: Promise<void> | undefined;
  function refuseIfStopped(): void {
    if (stopped) throw new OutdeckError('CONFLICT', 'This kit was stopped. Call startTestKit() for a new one.');
  }
  async function run<Result>(work: () => Promise<Result>): Promise<Result> {
    refuseIfStopped();
    return work().catch((error: unknown) => {
      refuseIfStopped();
      return rethrow(error);
    });
  }
  return {
    events: (filter) =>
      run(async () => {
        await sweepOnce(outbox);
        return toEvents(await findMessages(outbox, readFilter(filter)));
      }),
    emitted: (filter) => run(async () => toEvents(await expectEmitted(outbox, readFilter(filter)))),
    consumed: (filter, options) =>
      run(async () => {
        const { timeoutMs } = readOptions('consumed', waitOptions, options);
        return toEvents(await expectConsumed(outbox, readFilter(filter), timeoutMs));
      }),
    makeDue: (filter) => run(async () => makeDue(outbox, readFilter(filter))),
    reset: () => run(async () => void (await resetOutbox(outbox, actor))),
    stop: () => (stopped ??= fleet.close()),
  };
}
