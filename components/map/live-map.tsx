'use client';

import { useQuery } from '@tanstack/react-query';
import { ArrowLeft, Waypoints } from 'lucide-react';
import { parseAsString, parseAsStringLiteral, useQueryStates } from 'nuqs';
import { useMemo, useState } from 'react';
import { api, LIVE_MS } from '@/components/api/client';
import { usePointing } from '@/components/messages/view';
import { Findings } from '@/components/overview/findings';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Input } from '@/components/ui/input';
import { Page } from '@/components/ui/page';
import { Segmented } from '@/components/ui/segmented';
import { Empty, Loaded } from '@/components/ui/states';
import { formatCount, plural } from '@/lib/domain/format';
import { MAX_MAPPED, type OutboxMap } from '@/lib/domain/map';
import { Captions, titleOf } from './captions';
import { Diagram } from './diagram';
import { graphInView, type MapView, showings } from './graph';
import { Stack } from './stack';

const parameters = {
  name: parseAsString.withDefault(''),
  show: parseAsStringLiteral(showings).withDefault('all'),
  group: parseAsString,
};

const nothingShown: Record<MapView['show'], string> = {
  all: 'No topic, route or queue has that name',
  trouble: 'No queue is in trouble',
  unconsumed: 'No topic is known to lack a consumer',
};

const counted = (label: string, count: number): string => (count > 0 ? `${label} ${formatCount(count)}` : label);

function Picture({ map }: { map: OutboxMap }) {
  const [view, setView] = useQueryStates(parameters);
  // While someone aims at the map its figures go on changing, but no box comes, goes or moves.
  const [isAiming, pointer] = usePointing();
  const [laidOut, setLaidOut] = useState(map);
  if (!isAiming && laidOut !== map) setLaidOut(map);
  const graph = useMemo(() => graphInView(laidOut, view), [laidOut, view]);
  const captions = useMemo(() => new Captions(map), [map]);
  const { group, leftOut } = graph;

  if (laidOut.flows.length === 0)
    return (
      <Empty icon={Waypoints} title="Nothing to draw yet">
        A topic appears with its first event, and a route as soon as it is set.
      </Empty>
    );
  const options = [
    { value: 'all', label: 'All' },
    { value: 'trouble', label: counted('In trouble', laidOut.queues.filter(({ trouble }) => trouble[0]).length) },
    { value: 'unconsumed', label: counted('Not consumed', laidOut.topics.filter((topic) => topic.unconsumed).length) },
  ] as const;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the handlers only notice that someone is at work inside.
    <div className="@container flex flex-col gap-3" {...pointer} onKeyDown={pointer.onPointerMove}>
      {laidOut.outages.length > 0 && <Findings findings={laidOut.outages} />}
      <div className="flex flex-wrap items-center gap-2">
        <Segmented
          aria-label="Show"
          value={view.show}
          options={options}
          onChange={(show) => setView({ show, group: null })}
        />
        {group && (
          <Button variant="ghost" className="max-w-full" onClick={() => setView({ group: null }, { history: 'push' })}>
            <ArrowLeft /> Close the group <span className="truncate font-mono text-xs">{titleOf(group)}</span>
          </Button>
        )}
        <search className="ml-auto w-56 max-sm:w-full">
          <Input
            aria-label="Filter by name"
            placeholder="Filter by name"
            maxLength={255}
            value={view.name}
            onChange={(event) => setView({ name: event.target.value, group: null })}
          />
        </search>
      </div>
      {graph.nodes.length > 0 ? (
        <>
          <Diagram graph={graph} captions={captions} />
          <Stack graph={graph} captions={captions} />
        </>
      ) : (
        <Empty icon={Waypoints} title={nothingShown[view.name ? 'all' : view.show]}>
          {view.name && (view.show === 'all' ? 'Shorten the filter.' : 'Shorten the filter, or choose All.')}
        </Empty>
      )}
      <p className="text-muted text-xs/5">
        {leftOut > 0 && `This group has ${plural(leftOut, 'more line')}. Filter by name to see them. `}
        {!map.complete &&
          `There are over ${formatCount(MAX_MAPPED)} topics or queues, and some quiet ones are left out. `}
        Rates cover the last 20 seconds: messages committed on the way into a queue, and jobs completed on the way out.
      </p>
    </div>
  );
}

export function LiveMap() {
  const query = useQuery(api.health.map.queryOptions({ input: { outbox: useOutbox() }, refetchInterval: LIVE_MS }));
  return (
    <Page
      title="Map"
      description="Where each topic goes, how fast, and where it stops. Choose a box to list its messages."
    >
      <Loaded query={query}>{(map) => <Picture map={map} />}</Loaded>
    </Page>
  );
}
