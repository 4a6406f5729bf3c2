import { ArrowDown } from 'lucide-react';
import { Box } from './box';
import { type Captions, titleOf } from './captions';
import type { Graph, MapEdge } from './graph';

/** A topic beside the line that runs down into the queue. */
function Feed({ edge, captions }: { edge: MapEdge; captions: Captions }) {
  const caption = captions.of(edge.from);
  const { names, column } = edge.to;
  const way = column === 'route' ? `by ${names.length > 1 ? '' : 'route '}${captions.of(edge.to).title}` : 'no route';
  const detail = caption.tone === 'plain' && edge.from.names.length === 1 ? way : caption.note;
  return (
    <li className="group/feed relative h-14 pb-2 pl-10">
      <span className="absolute top-0 bottom-0 left-5 border-series border-l group-first/feed:top-8" />
      <span className="absolute top-6 left-5 h-2 w-5 rounded-tl-lg border-series border-t border-l" />
      <Box node={edge.from} caption={{ ...caption, note: `${captions.rateOf(edge).text} · ${detail}` }} />
    </li>
  );
}

/** The map on a narrow screen: each queue with its topics above it and its consumers below. */
export function Stack({ graph: { nodes, edges }, captions }: { graph: Graph; captions: Captions }) {
  const feeding = (outlet: MapEdge): MapEdge[] => {
    const flows = new Set(outlet.flows);
    return edges.flatMap((edge) => {
      const own = edge.flows.filter((flow) => flows.has(flow));
      return edge.from.column === 'topic' && own.length > 0 ? { ...edge, flows: own } : [];
    });
  };
  const outlets = nodes.flatMap((node) => edges.filter(({ from }) => from === node && node.column === 'queue'));
  return (
    <section aria-label="Map" className="grid @xl:grid-cols-2 @3xl:hidden grid-cols-1 items-start gap-3">
      {outlets.map((outlet) => (
        <ol
          key={outlet.id}
          aria-label={`The way through ${titleOf(outlet.from)}`}
          className="rounded-lg border bg-canvas p-3"
        >
          {feeding(outlet).map((edge) => (
            <Feed key={edge.id} edge={edge} captions={captions} />
          ))}
          <li>
            <div className="h-12">
              <Box node={outlet.from} caption={captions.of(outlet.from)} />
            </div>
            <p className="flex h-8 items-center gap-2 px-3.5 text-muted text-xs tabular-nums">
              <ArrowDown className="size-3.5 text-series" />
              Completed: {captions.rateOf(outlet).text}
            </p>
          </li>
          <li className="h-12">
            <Box node={outlet.to} caption={captions.of(outlet.to)} />
          </li>
        </ol>
      ))}
    </section>
  );
}
