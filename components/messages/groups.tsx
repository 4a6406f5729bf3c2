'use client';

import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { RowActions } from '@/components/actions/action-controls';
import type { Actions } from '@/components/actions/use-actions';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Loaded } from '@/components/ui/states';
import { ActionsTh, Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { formatEstimate } from '@/lib/domain/counts';
import { plural } from '@/lib/domain/format';
import type { Group } from '@/lib/domain/messages';
import { StateBadge } from './detail/state-badge';
import type { QueryProps } from './query-text';

const SHOWN_AT_FIRST = 5;

interface GroupsProps extends QueryProps {
  refetchInterval(): number | false;
  /** Left out for a viewer. */
  actions?: Actions;
  onOpen(id: string): void;
}

function GroupRow({ group, actions, onOpen, onSearch }: Omit<GroupsProps, 'q' | 'refetchInterval'> & { group: Group }) {
  const { cause, queue, sample, query } = group;
  // A real error reads better than the group's own, whose varying parts are blanked out.
  const problem =
    sample.error ?? (cause === 'blocked' ? 'Behind a failed message with the same key' : 'Due for too long');
  return (
    <Tr>
      <Td numeric className="font-medium">
        {formatEstimate(group)}
      </Td>
      <Td className="max-sm:hidden">
        <StateBadge message={sample} />
      </Td>
      <Td mono className="truncate max-lg:hidden" title={queue}>
        {queue}
      </Td>
      <Td>
        <button
          type="button"
          title={problem}
          onClick={() => onSearch(query)}
          className="block w-full text-left hover:underline"
        >
          <span className="block truncate font-mono text-muted text-xs lg:hidden">{queue}</span>
          <span className="wrap-anywhere line-clamp-2 lg:line-clamp-1">{problem}</span>
        </button>
      </Td>
      {(['firstSeen', 'lastSeen'] as const).map((seen) => (
        <Td key={seen} numeric muted className="text-xs max-xl:hidden">
          <Time value={group[seen]} relative />
        </Td>
      ))}
      <Td className="max-sm:hidden">
        <Button variant="ghost" size="sm" onClick={() => onOpen(sample.id)}>
          Sample
        </Button>
      </Td>
      {actions && (
        <Td className="pr-1.5 pl-0">
          <RowActions
            actions={actions}
            states={['stuck']}
            target={{ q: query }}
            name={`the ${cause} group on ${queue}`}
          />
        </Td>
      )}
    </Tr>
  );
}

/** Stuck messages, gathered by cause, queue and error. */
export function Groups({ q, refetchInterval, ...row }: GroupsProps) {
  const outbox = useOutbox();
  const [expanded, setExpanded] = useState(false);
  const query = useQuery(api.messages.groups.queryOptions({ input: { outbox, q }, refetchInterval }));
  return (
    <Loaded query={query}>
      {({ groups, complete }) =>
        groups.length > 0 && (
          <div className="flex flex-col items-start gap-1 *:first:w-full">
            <Table label="Groups" className="table-fixed">
              <thead>
                <tr>
                  <Th numeric className="w-18">
                    Stuck
                  </Th>
                  <Th className="w-28 max-sm:hidden">Cause</Th>
                  <Th className="w-40 max-lg:hidden">Queue</Th>
                  <Th>Error</Th>
                  <Th numeric className="w-24 max-xl:hidden">
                    First seen
                  </Th>
                  <Th numeric className="w-24 max-xl:hidden">
                    Last seen
                  </Th>
                  <Th className="w-21 max-sm:hidden">
                    <span className="sr-only">Sample</span>
                  </Th>
                  {row.actions && <ActionsTh className="w-16" />}
                </tr>
              </thead>
              <tbody>
                {groups.slice(0, expanded ? undefined : SHOWN_AT_FIRST).map((group) => (
                  <GroupRow key={group.query} group={group} {...row} />
                ))}
              </tbody>
            </Table>
            {groups.length > SHOWN_AT_FIRST && (
              <Button variant="ghost" size="sm" onClick={() => setExpanded(!expanded)}>
                {expanded ? 'Show fewer groups' : `Show ${plural(groups.length - SHOWN_AT_FIRST, 'more group')}`}
              </Button>
            )}
            {!complete && <p className="text-muted text-xs">There may be more groups. Narrow the query to see them.</p>}
          </div>
        )
      }
    </Loaded>
  );
}
