import fc from 'fast-check';
import { expect, test } from 'vitest';
import { titleOf } from '@/components/map/captions';
import { graphInView } from '@/components/map/graph';
import { boxes, layOut } from '@/components/map/layout';

const WHOLE = { name: '', show: 'all', group: null };
const PAUSED = { code: 'queue-paused', severity: 'warning', at: 'queue', label: 'Paused' };

/** A map from [topic, route, queue] triples. A queue whose name ends in 7 is paused. */
function mapOf(ways) {
  const distinct = (at) => [...new Set(ways.map((way) => way[at]))];
  return {
    flows: ways.map(([topic, route, queue]) => ({ topic, route, queue, perSecond: 1 })),
    topics: distinct(0).map((name) => ({ name, unconsumed: false })),
    queues: distinct(2).map((name) => ({ name, consumed: true, trouble: name.endsWith('7') ? [PAUSED] : [] })),
  };
}

const each = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const teams = ['billing', 'order', 'stock', 'user', 'search'];
const topic = (n) => `${teams[n % 5]}.event-${n}`;

test.each([
  ['their own queues', each(200, (n) => [topic(n), null, topic(n)])],
  ['a route for each team', each(200, (n) => [topic(n), `${teams[n % 5]}.*`, teams[n % 5]])],
  ['a route each', each(200, (n) => [topic(n), topic(n), `queue-${n % 8}`])],
  [
    'a queue each and one for all',
    each(400, (n) => (n < 200 ? [topic(n), topic(n), `q${n}`] : [topic(n - 200), '*', 'all'])),
  ],
])('200 topics with %s fit on about a screen, and a group opens to its members', (_, ways) => {
  const map = mapOf(ways);
  const graph = graphInView(map, WHOLE);
  expect(layOut(graph).height).toBeLessThan(900);
  const group = graph.nodes.find(({ column }) => column === 'topic');
  const opened = graphInView(map, { ...WHOLE, group: group.id }).nodes.filter(({ column }) => column === 'topic');
  expect(opened.map(titleOf).sort()).toEqual(group.names.toSorted());
});

test('every name is in one box, trouble is never grouped with health, and no boxes overlap', () => {
  const name = (most) =>
    fc.oneof(
      fc.constantFrom('__proto__', 'constructor', 'a\x01b'),
      fc.nat(most).map((n) => topic(n)),
    );
  const way = fc.tuple(fc.option(name(60)), fc.option(name(20)), name(30));
  const ways = fc.array(way, { maxLength: 50, size: 'max' });
  fc.assert(
    fc.property(ways, (some) => {
      const graph = graphInView(mapOf(some), WHOLE);
      const { middles, lines } = layOut(graph);
      for (const [at, column] of ['topic', 'route', 'queue'].entries()) {
        const nodes = graph.nodes.filter((node) => node.column === column);
        const expected = new Set(some.flatMap((parts) => parts[at] ?? []));
        expect(nodes.flatMap(({ names }) => names).sort()).toEqual([...expected].sort());
        const heights = nodes.map(({ id }) => middles.get(id)).sort((a, b) => a - b);
        for (const [nth, y] of heights.slice(1).entries())
          expect(y - heights[nth]).toBeGreaterThanOrEqual(boxes[column].height);
      }
      for (const { names } of graph.nodes.filter(({ column }) => column === 'queue'))
        expect(new Set(names.map((queue) => queue.endsWith('7'))).size).toBe(1);
      for (const { id } of graph.edges) expect(lines.get(id).path).not.toMatch(/NaN|undefined/);
    }),
    { seed: 18, numRuns: 15 },
  );
});
