import clsx from 'clsx';
import { ArrowDown } from 'lucide-react';
import { Box } from './box';
import { type Captions, titleOf } from './captions';
import type { Graph, MapEdge } from './graph';

function Step({ rate, text }: { rate: string; text: string }) {
  return (
    <p className="flex h-7 items-center gap-2.5 px-3.5 text-muted text-xs">
      <ArrowDown className="size-3.5 shrink-0" />
      <span className="truncate">
        <span className="text-fg tabular-nums">{rate}</span> {text}
      </span>
    </p>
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
    <section aria-label="Map" className="grid @xl:grid-cols-2 @3xl:hidden grid-cols-1 gap-3">
      {outlets.map((outlet) => (
        <ol
          key={outlet.id}
          aria-label={`The way through ${titleOf(outlet.from)}`}
          className="rounded-lg border bg-canvas p-3"
        >
          {feeding(outlet).map((edge, at, all) => (
            <li key={edge.id}>
              <div className="h-12">
                <Box node={edge.from} caption={captions.of(edge.from)} />
              </div>
              <div className={clsx(at < all.length - 1 && '[&_svg]:opacity-40')}>
                <Step
                  rate={captions.rateOf(edge).text}
                  text={
                    edge.to.column === 'route'
                      ? `by ${edge.to.names.length > 1 ? '' : 'route '}${captions.of(edge.to).title}`
                      : 'to its own queue'
                  }
                />
              </div>
            </li>
          ))}
          <li>
            <div className="h-12">
              <Box node={outlet.from} caption={captions.of(outlet.from)} />
            </div>
            <Step rate={captions.rateOf(outlet).text} text="completed" />
          </li>
          <li className="h-12">
            <Box node={outlet.to} caption={captions.of(outlet.to)} />
          </li>
        </ol>
      ))}
    </section>
  );
}
