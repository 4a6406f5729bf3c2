import type { Flow, MappedQueue, OutboxMap } from '@/lib/domain/map';

// Decides which boxes and lines the map has. It holds no figures, so that these can change while the boxes stay put.

export const columns = ['topic', 'route', 'queue', 'consumers'] as const;
export type Column = (typeof columns)[number];

export interface MapNode {
  id: string;
  column: Column;
  /** Several for a group. A box of consumers has the names of their queues. */
  names: string[];
  /** Boxes with a higher urgency come first. */
  urgency: number;
}

export interface MapEdge {
  id: string;
  from: MapNode;
  to: MapNode;
  /** The flows that pass along it. */
  flows: Flow[];
}

export interface Graph {
  nodes: MapNode[];
  edges: MapEdge[];
  /** The group that is open. */
  group: MapNode | undefined;
  /** How many flows of that group did not fit. */
  leftOut: number;
}

export const showings = ['all', 'trouble', 'unconsumed'] as const;

export interface MapView {
  name: string;
  show: (typeof showings)[number];
  /** The id of one of the group's members. */
  group: string | null;
}

/** More boxes than this in one column are gathered into groups. */
const CROWD = 12;
const MIN_GROUP = 3;
const MAX_OPEN_FLOWS = 300;

const idOf = (column: Column, name: string): string => `${column}:${name}`;
const distinct = <Value>(values: Value[]): Value[] => [...new Set(values)];
const { compare } = new Intl.Collator('en', { numeric: true });

export function groupsOf<Item>(items: Item[], keyOf: (item: Item) => string): Item[][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups.values()];
}

function urgencyOf({ trouble, consumed }: MappedQueue): number {
  if (trouble.length === 0) return Number(consumed === false);
  return trouble[0]?.severity === 'critical' ? 3 : 2;
}

/** Queues share a box only if the same is wrong with them, so a group never hides trouble. */
function groupQueues(queues: MappedQueue[]): string[][] {
  const alike = groupsOf(queues, ({ trouble, consumed }) => [consumed, ...trouble.map(({ label }) => label)].join());
  return alike.flatMap((members) => {
    const names = members.map(({ name }) => name);
    if (names.length <= CROWD) return names.map((name) => [name]);
    const byFirstWord = groupsOf(names, (name) => /^.[a-z]*/su.exec(name)?.[0] ?? '');
    const rest = byFirstWord.filter((group) => group.length < MIN_GROUP).flat();
    return [
      ...byFirstWord.filter((group) => group.length >= MIN_GROUP),
      ...(rest.length > CROWD ? [rest] : rest.map((name) => [name])),
    ];
  });
}

/** Works from right to left: routes that lead to the same boxes share one, and then topics do. */
function graphOf(map: OutboxMap, flows: Flow[], mayGroup: boolean): Pick<Graph, 'nodes' | 'edges'> {
  const byMember = new Map<string, MapNode>();
  const boxOf = (column: Column, name: string | null): MapNode | undefined =>
    name === null ? undefined : byMember.get(idOf(column, name));
  const add = (column: Column, members: string[], urgency = 0): void => {
    const names = members.toSorted(compare);
    const node = { id: idOf(column, names[0] ?? ''), column, names, urgency };
    for (const name of names) byMember.set(idOf(column, name), node);
  };

  const shown = new Set(flows.map(({ queue }) => queue));
  const queues = map.queues.filter(({ name }) => shown.has(name));
  const urgencies = new Map(queues.map((queue) => [queue.name, urgencyOf(queue)]));
  for (const names of mayGroup ? groupQueues(queues) : queues.map(({ name }) => [name]))
    for (const column of ['queue', 'consumers'] as const) add(column, names, urgencies.get(names[0] ?? ''));

  for (const column of ['route', 'topic'] as const) {
    const next = ({ route, queue }: Flow): string | undefined =>
      ((column === 'topic' && boxOf('route', route)) || boxOf('queue', queue))?.id;
    const members = groupsOf(
      flows.filter((flow) => flow[column] !== null),
      (flow) => flow[column] ?? '',
    );
    for (const group of groupsOf(members, (own) => JSON.stringify(distinct(own.map(next)).sort()))) {
      const names = group.map(([flow]) => flow?.[column] ?? '');
      if (mayGroup && members.length > CROWD && names.length >= MIN_GROUP) add(column, names);
      else for (const name of names) add(column, [name]);
    }
  }

  const edges = new Map<string, MapEdge>();
  for (const flow of flows) {
    const path = columns.flatMap((column) => boxOf(column, flow[column === 'consumers' ? 'queue' : column]) ?? []);
    path.reduce((from, to) => {
      const id = JSON.stringify([from.id, to.id]);
      if (!edges.get(id)?.flows.push(flow)) edges.set(id, { id, from, to, flows: [flow] });
      return to;
    });
  }
  const nodes = distinct([...byMember.values()]).sort((a, b) => b.urgency - a.urgency || compare(a.id, b.id));
  return { nodes, edges: [...edges.values()].sort((a, b) => compare(a.id, b.id)) };
}

function flowsInView({ flows, topics, queues }: OutboxMap, { name, show }: MapView): Flow[] {
  const wanted = name.trim().toLowerCase();
  const troubled = new Set(queues.filter(({ trouble }) => trouble.length > 0).map((queue) => queue.name));
  const unconsumed = new Set<string | null>(topics.filter((topic) => topic.unconsumed).map((topic) => topic.name));
  return flows.filter(
    ({ topic, route, queue }) =>
      [topic, route, queue].some((part) => part?.toLowerCase().includes(wanted)) &&
      { all: true, trouble: troubled.has(queue), unconsumed: unconsumed.has(topic) }[show],
  );
}

export function graphInView(map: OutboxMap, view: MapView): Graph {
  const flows = flowsInView(map, view);
  const whole = graphOf(map, flows, true);
  const group = whole.nodes.find(({ column, names }) => names.some((name) => idOf(column, name) === view.group));
  if (!group) return { ...whole, group, leftOut: 0 };
  const touching = whole.edges.filter(({ from, to }) => from === group || to === group);
  const inside = distinct(touching.flatMap((edge) => edge.flows));
  const leftOut = Math.max(0, inside.length - MAX_OPEN_FLOWS);
  return { ...graphOf(map, inside.slice(0, MAX_OPEN_FLOWS), false), group, leftOut };
}

/** The boxes and lines that a message passes on any way through this box. */
export function waysThrough({ edges }: Graph, id: string): Set<string> {
  const flows = new Set(edges.flatMap(({ from, to, flows }) => (from.id === id || to.id === id ? flows : [])));
  const passed = edges.filter((edge) => edge.flows.some((flow) => flows.has(flow)));
  return new Set(passed.flatMap((edge) => [edge.id, edge.from.id, edge.to.id]));
}
