import { Graph as DagreGraph, type EdgeLabel, type GraphLabel, graphlib, layout, type NodeLabel } from '@dagrejs/dagre';
import { type Column, columns, type Graph } from './graph';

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

export interface Point {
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

/** Lays out each connected part by itself and stacks the parts, the most urgent on top. */
export function layOut({ nodes, edges }: Graph): Layout {
  // Numbers stand in for the ids, because graphlib keeps its nodes in plain objects and joins names with \x01.
  const keys = new Map(nodes.map((node, at) => [node, String(at)]));
  const whole = new DagreGraph<GraphLabel, NodeLabel, EdgeLabel>();
  for (const [{ column }, key] of keys) whole.setNode(key, { width: 1, height: boxes[column].height });
  for (const { from, to } of edges) {
    const minlen = columns.indexOf(to.column) - columns.indexOf(from.column);
    whole.setEdge(keys.get(from) ?? '', keys.get(to) ?? '', { minlen, width: 1, height: RATE_HEIGHT, labelpos: 'c' });
  }

  const placed: Layout = { height: 0, middles: new Map(), lines: new Map() };
  for (const members of graphlib.alg.components(whole)) {
    const inPart = new Set(members);
    const part = whole.filterNodes((key) => inPart.has(key));
    layout(part.setGraph({ rankdir: 'LR', ranker: 'longest-path', nodesep: GAP, edgesep: 4 }), { useDynamic: false });
    const top = placed.height + (placed.height && GAP);
    const middleOf = (key: string): number => top + (part.node(key).y ?? 0);
    for (const key of members) placed.middles.set(nodes[Number(key)]?.id ?? '', middleOf(key));
    for (const { id, from, to } of edges) {
      const [start = '', end = ''] = [keys.get(from), keys.get(to)];
      if (!inPart.has(start)) continue;
      const [left, right] = [rightOf(from.column), boxes[to.column].left];
      const y = top + (part.edge(start, end).y ?? 0);
      const skipsRoutes = from.column === 'topic' && to.column === 'queue';
      const rate = { x: skipsRoutes ? boxes.route.left + boxes.route.width / 2 : (left + right) / 2, y };
      const between = skipsRoutes ? [boxes.route.left, rightOf('route')].map((x) => ({ x, y })) : [rate];
      const path = curveThrough([{ x: left, y: middleOf(start) }, ...between, { x: right, y: middleOf(end) }]);
      placed.lines.set(id, { path, rate });
    }
    placed.height = top + (part.graph().height ?? 0);
  }
  return placed;
}
