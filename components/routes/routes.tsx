'use client';

import { useQuery } from '@tanstack/react-query';
import { Pencil, Plus, Split, Trash2 } from 'lucide-react';
import { useQueryState } from 'nuqs';
import { useState } from 'react';
import { api } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Code } from '@/components/ui/code';
import { Page } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { ActionsTh, Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { formatBytes, formatDuration, plural } from '@/lib/domain/format';
import type { Route } from '@/lib/domain/routes';
import { CatchUps } from './catch-ups';
import { FileActions } from './file-actions';
import { DeleteRouteDialog, RouteDialog } from './route-dialog';
import { TryTopic } from './try-topic';

type Editing = { kind: 'set'; route?: Route } | { kind: 'delete'; route: Route };

function describeOptions({ options, jobName, prefix }: Route): string {
  const { attempts, backoff, priority, removeOnComplete, removeOnFail } = options;
  return [
    jobName && `named ${jobName}`,
    prefix && `prefix ${prefix}`,
    attempts && plural(attempts, 'attempt'),
    backoff && `${backoff.type} back-off${backoff.delay ? ` of ${formatDuration(backoff.delay)}` : ''}`,
    priority && `priority ${priority}`,
    removeOnComplete !== undefined && `removeOnComplete ${JSON.stringify(removeOnComplete)}`,
    removeOnFail !== undefined && `removeOnFail ${JSON.stringify(removeOnFail)}`,
  ]
    .filter(Boolean)
    .join(', ');
}

function RouteRow({ route, onEdit }: { route: Route; onEdit: ((editing: Editing) => void) | undefined }) {
  const options = describeOptions(route);
  return (
    <Tr>
      <Td mono className="wrap-anywhere min-w-28">
        {route.pattern}
      </Td>
      <Td>
        <div className="flex flex-wrap gap-1 py-1">
          {route.queues.map((queue) => (
            <Code key={queue}>{queue}</Code>
          ))}
        </div>
      </Td>
      <Td muted={!options} className="wrap-anywhere max-md:hidden">
        {options || 'Default'}
      </Td>
      <Td numeric muted={route.maxBytes === null} className="max-md:hidden">
        {route.maxBytes === null ? 'None' : formatBytes(route.maxBytes)}
      </Td>
      <Td numeric muted className="max-lg:hidden">
        <Time value={route.updatedAt} relative />
      </Td>
      {onEdit && (
        <Td numeric className="w-px">
          <div className="flex">
            <Button
              variant="ghost"
              size="icon"
              aria-label={`Edit ${route.pattern}`}
              onClick={() => onEdit({ kind: 'set', route })}
            >
              <Pencil />
            </Button>
            <Button
              variant="ghost"
              size="icon"
              aria-label={`Delete ${route.pattern}`}
              onClick={() => onEdit({ kind: 'delete', route })}
            >
              <Trash2 />
            </Button>
          </div>
        </Td>
      )}
    </Tr>
  );
}

export function Routes() {
  const mayEdit = useCan('admin');
  const query = useQuery(api.routes.list.queryOptions({ input: { outbox: useOutbox() } }));
  const [editing, setEditing] = useState<Editing>();
  // A stuck message links here with its topic.
  const [topic, setTopic] = useQueryState('add');
  const close = (): void => {
    setEditing(undefined);
    void setTopic(null);
  };
  const routes = query.data?.items;
  const linked = mayEdit && routes && topic !== null;
  const add = mayEdit && (
    <Button variant="primary" onClick={() => setEditing({ kind: 'set' })}>
      <Plus /> Add route
    </Button>
  );
  return (
    <Page
      title="Routes"
      description="An event goes to the queues of every route that matches its topic."
      actions={
        <>
          <FileActions />
          {add}
        </>
      }
    >
      <CatchUps />
      <Loaded query={query}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={Split} title="No routes">
              Each event goes to the queue with its topic's name. A route sends it to other queues, or to several.
            </Empty>
          ) : (
            <Table label="Routes">
              <thead>
                <tr>
                  <Th>Topic pattern</Th>
                  <Th>Queues</Th>
                  <Th className="max-md:hidden">Job options</Th>
                  <Th numeric className="max-md:hidden">
                    Size limit
                  </Th>
                  <Th numeric className="max-lg:hidden">
                    Changed
                  </Th>
                  {mayEdit && <ActionsTh />}
                </tr>
              </thead>
              <tbody>
                {items.map((route) => (
                  <RouteRow key={route.pattern} route={route} onEdit={mayEdit ? setEditing : undefined} />
                ))}
              </tbody>
            </Table>
          )
        }
      </Loaded>
      <TryTopic />
      {(editing?.kind === 'set' || linked) && (
        <RouteDialog
          route={editing ? editing.route : routes?.find(({ pattern }) => pattern === topic)}
          topic={topic}
          taken={routes?.map(({ pattern }) => pattern) ?? []}
          onClose={close}
        />
      )}
      {editing?.kind === 'delete' && <DeleteRouteDialog route={editing.route} onClose={close} />}
    </Page>
  );
}
