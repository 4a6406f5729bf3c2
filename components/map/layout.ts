import { Graph as DagreGraph, type EdgeLabel, type GraphLabel, graphlib, layout, type NodeLabel } from '@dagrejs/dagre';
import { type Column, columns, type Graph, type MapEdge, type MapNode } from './graph';

// dagre orders the boxes and gives their heights on the page. The columns are fixed shares of the width, so the map
// fills any window without zooming, and its text keeps its size.

export const WIDTH = 1_000;

export const boxes: Record<Column, { left: number; width: number; height: number }> = {
  topic: { left: 0, width: 195, height: 48 },
  route: { left: 280, width: 150, height: 28 },
  queue: { left: 555, width: 185, height: 48 },
  consumers: { left: 825, width: 175, height: 48 },
};

const RATE_HEIGHT = 20;
const GAP = 14;
const PART_GAP = 18;
/** More boxes than this in one column do not fit on a screen. */
const TALL = 10;

interface Point {
  x: number;
  y: number;
}

export interface Layout {
  height: number;
  /** The middle of each box, by its id. */
  middles: Map<string, number>;
  /** By an edge's id, its SVG path and the place for its rate. */
  lines: Map<string, { path: string; rate: Point }>;
}

/** A curve through the points that leaves and arrives level, and does not overshoot between them. */
function curveThrough(points: Point[]): string {
  const slopes = points.map(({ y }, at) => {
    const [before, after] = [points[at - 1], points[at + 1]];
    if (!before || !after || (y - before.y) * (after.y - y) <= 0) return 0;
    const rise = Math.min(Math.abs(y - before.y), Math.abs(after.y - y));
    return (4 * rise * Math.sign(after.y - y)) / (after.x - before.x);
  });
  return points
    .map(({ x, y }, at) => {
      const before = points[at - 1];
      if (!before) return `M${x} ${y}`;
      const reach = (x - before.x) * 0.4;
      const [leaving = 0, arriving = 0] = slopes.slice(at - 1);
      return `C${before.x + reach} ${before.y + leaving * reach} ${x - reach} ${y - arriving * reach} ${x} ${y}`;
    })
    .join('');
}

const rightOf = (column: Column): number => boxes[column].left + boxes[column].width;

/** The connected parts of the graph, in the order of their first boxes. */
function partsOf({ nodes, edges }: Graph): MapNode[][] {
  const whole = new DagreGraph();
  const keys = keysOf(nodes);
  for (const key of keys.values()) whole.setNode(key);
  for (const { from, to } of edges) whole.setEdge(keys.get(from) ?? '', keys.get(to) ?? '');
  return graphlib.alg
    .components(whole)
    .map((members) => nodes.filter((node) => members.includes(keys.get(node) ?? '')));
}

/** Numbers stand in for the ids, because graphlib keeps its nodes in plain objects and joins names with \x01. */
function keysOf(nodes: MapNode[]): Map<MapNode, string> {
  return new Map(nodes.map((node, at) => [node, String(at)]));
}

/** Adds one connected part below what has been placed. */
function placePart(placed: Layout, members: MapNode[], edges: MapEdge[]): void {
  const keys = keysOf(members);
  const keyOf = (node: MapNode): string => keys.get(node) ?? '';
  const part = new DagreGraph<GraphLabel, NodeLabel, EdgeLabel>();
  for (const [{ column }, key] of keys) part.setNode(key, { width: 1, height: boxes[column].height });
  for (const { from, to } of edges) {
    const minlen = columns.indexOf(to.column) - columns.indexOf(from.column);
    part.setEdge(keyOf(from), keyOf(to), { minlen, width: 1, height: RATE_HEIGHT, labelpos: 'c' });
  }
  layout(part.setGraph({ rankdir: 'LR', ranker: 'longest-path', nodesep: GAP, edgesep: 10 }), { useDynamic: false });
  const { height = 0 } = part.graph();

  // An order and its mirror image are equally good to dagre. People expect names to run from A downwards.
  const topics = members.filter(({ column }) => column === 'topic').map((node) => part.node(keyOf(node)).y ?? 0);
  const upright = (y = 0): number => ((topics[0] ?? 0) > (topics.at(-1) ?? 0) ? height - y : y);
  const heightOf = (node: MapNode): number => upright(part.node(keyOf(node)).y);
  // The few boxes that a tall column leads to move to its top. In its middle they would be off the screen.
  const lastTall = columns.findLastIndex((column) => members.filter((node) => node.column === column).length > TALL);
  const lifted = members.filter(({ column }) => lastTall >= 0 && columns.indexOf(column) > lastTall);
  const lift = Math.min(...lifted.map(heightOf)) - boxes.queue.height / 2;
  const top = placed.height + (placed.height && PART_GAP);
  const shiftOf = (node: MapNode): number => top - (lifted.includes(node) ? lift : 0);
  const middleOf = (node: MapNode): number => shiftOf(node) + heightOf(node);

  for (const node of members) placed.middles.set(node.id, middleOf(node));
  for (const { id, from, to } of edges) {
    const [left, right] = [rightOf(from.column), boxes[to.column].left];
    const y = shiftOf(from) + upright(part.edge(keyOf(from), keyOf(to)).y);
    const skipsRoutes = from.column === 'topic' && to.column === 'queue';
    const rate = { x: skipsRoutes ? boxes.route.left + boxes.route.width / 2 : (left + right) / 2, y };
    const between = skipsRoutes ? [boxes.route.left, rightOf('route')].map((x) => ({ x, y })) : [rate];
    const path = curveThrough([{ x: left, y: middleOf(from) }, ...between, { x: right, y: middleOf(to) }]);
    placed.lines.set(id, { path, rate });
  }
  placed.height = top + height;
}

/** Lays out each connected part by itself and stacks the parts, the most urgent on top. */
export function layOut(graph: Graph): Layout {
  const placed: Layout = { height: 0, middles: new Map(), lines: new Map() };
  for (const members of partsOf(graph))
    placePart(
      placed,
      members,
      graph.edges.filter(({ from }) => members.includes(from)),
    );
  return placed;
}
