import fc from 'fast-check';
import { expect, test } from 'vitest';
import { advanceRuns } from '@/lib/operations/runs/drive';
import { actionRig } from './rig';

const message = fc.record({ key: fc.constantFrom('a', 'b', 'c', undefined), selected: fc.boolean() });

test('a retry of any selection, in slices of any size, frees exactly the keys whose heads it has, in order', async () => {
  const t = await actionRig();
  let round = 0;
  const property = fc.asyncProperty(
    fc.array(message, { minLength: 1, maxLength: 12, size: 'max' }),
    fc.integer({ min: 1, max: 12 }),
    async (messages, slice) => {
      const [topic, queue] = [`bad:${++round}`, `good-${round}`];
      for (const [n, { key }] of messages.entries()) await t.enqueue(topic, { n }, { key });
      await t.drain();
      await t.route(topic, [queue]);
      const rows = await t.sql('SELECT id FROM outdeck.messages WHERE topic = $1 ORDER BY id', [topic]);
      const ids = rows.filter((_, n) => messages[n].selected).map((row) => row.id);

      const { id } = await t.act('retry', { ids, ratePerSecond: slice * 4 });
      while ((await t.run('get', { id })).status === 'running') {
        await t.drain();
        await t.sql('UPDATE outdeck.runs SET next_at = now()');
        await advanceRuns(t.outbox);
      }
      await t.drain();

      const isFreed = (own) => (own.key ? messages.find(({ key }) => key === own.key) : own).selected;
      expect(await t.numbers(queue)).toEqual(messages.flatMap((own, n) => (isFreed(own) ? [n] : [])));
      const changed = messages.filter((own) => own.selected && isFreed(own)).length;
      expect(await t.run('get', { id })).toMatchObject({ matched: ids.length, changed, remaining: 0 });
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 12 });
});
