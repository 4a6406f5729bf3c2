import { z } from 'zod';
import type { Actor, Role } from '@/lib/domain/actors';
import { demoInputs, demoStateShape, experimentShape, orderShape } from '@/lib/domain/demo';
import { OutdeckError } from '@/lib/domain/errors';
import { plural } from '@/lib/domain/format';
import { recordAudit } from '@/lib/store/audit';
import { supervisorAt } from './demo-supervisor';
import { outboxInput, outboxOperation } from './operation';
import type { Outbox } from './outbox';

/** An operation that exists only in the demo. It acts through `context.supervisor`, on what the demo started. */
function demoOperation(role: Role) {
  return outboxOperation(role).use(({ context: { outbox }, next }) => {
    if (outbox.demo) return next({ context: { supervisor: supervisorAt(outbox.demo) } });
    throw new OutdeckError('NOT_FOUND', 'This exists only in the demo. Start that with "outdeck demo".');
  });
}

/** The change was made by another process, so its record follows in a transaction of its own. */
function auditDemo({ outbox, actor }: { outbox: Outbox; actor: Actor }, verb: string, target: string): Promise<void> {
  return outbox.db.transaction((tx) => recordAudit(tx, actor, { action: `demo.${verb}`, target }));
}

const state = demoOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/demo',
    summary: 'Read what runs in the demo, and its newest orders',
    tags: ['Demo'],
  })
  .input(z.object(outboxInput))
  .output(demoStateShape)
  .handler(({ context }) => context.supervisor.state());

const seed = demoOperation('operator')
  .route({ method: 'POST', path: '/outboxes/{outbox}/demo/seed', summary: 'Place demo orders', tags: ['Demo'] })
  .input(z.object({ ...outboxInput, ...demoInputs.seed.shape }))
  .output(z.object({ placed: z.number() }))
  .handler(async ({ input, context }) => {
    const placed = await context.supervisor.seed(input);
    await auditDemo(context, 'seed', plural(placed, 'order'));
    return { placed };
  });

const setTraffic = demoOperation('operator')
  .route({
    method: 'PUT',
    path: '/outboxes/{outbox}/demo/traffic',
    summary: 'Start, change or stop steady demo traffic',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.traffic.shape }))
  .output(demoInputs.traffic)
  .handler(async ({ input, context }) => {
    await context.supervisor.traffic(input);
    await auditDemo(context, 'traffic', `${plural(input.ordersPerSecond, 'order')} a second`);
    return input;
  });

const place = demoOperation('operator')
  .route({ method: 'POST', path: '/outboxes/{outbox}/demo/orders', summary: 'Place one demo order', tags: ['Demo'] })
  .input(z.object(outboxInput))
  .output(orderShape)
  .handler(async ({ context }) => {
    const order = await context.supervisor.place();
    await auditDemo(context, 'place', `order ${order.id}`);
    return order;
  });

const order = demoOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/demo/orders/{id}',
    summary: 'Read a demo order and its effects',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.order.shape }))
  .output(orderShape)
  .handler(({ input, context }) => context.supervisor.order(input));

const cancel = demoOperation('operator')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/demo/orders/{id}/cancel',
    summary: 'Cancel a demo order',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.order.shape }))
  .output(orderShape)
  .handler(async ({ input, context }) => {
    const order = await context.supervisor.cancel(input);
    await auditDemo(context, 'cancel', `order ${order.id}`);
    return order;
  });

const setOutage = demoOperation('operator')
  .route({
    method: 'PUT',
    path: '/outboxes/{outbox}/demo/outages/{queue}',
    summary: 'Make a demo consumer fail, or work again',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.outage.shape }))
  .output(demoInputs.outage)
  .handler(async ({ input, context }) => {
    await context.supervisor.outage(input);
    await auditDemo(context, input.down ? 'break' : 'fix', input.queue);
    return input;
  });

const intervene = demoOperation('operator')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/demo/interventions',
    summary: 'Break or fix a part of the demo',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.intervene.shape }))
  .output(z.object({ done: z.string() }))
  .handler(async ({ input, context }) => {
    const done = await context.supervisor.intervene(input);
    await auditDemo(context, 'intervene', input.action);
    return { done };
  });

const experiment = demoOperation('operator')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/demo/experiments/{name}',
    summary: 'Run an experiment of the crash lab',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.experiment.shape }))
  .output(experimentShape)
  .handler(async ({ input, context }) => ({ frames: await context.supervisor.experiment(input) }));

export const demo = { state, seed, setTraffic, place, order, cancel, setOutage, intervene, experiment };
