'use client';

import { useQuery } from '@tanstack/react-query';
import Link from 'next/link';
import { useQueryState } from 'nuqs';
import { useState } from 'react';
import { RowActions } from '@/components/actions/action-controls';
import { asShown } from '@/components/actions/catalogue';
import { type Actions, useActions } from '@/components/actions/use-actions';
import { api, LIVE_MS } from '@/components/api/client';
import { MessageDrawer } from '@/components/messages/detail/message-drawer';
import { useCan, useOutbox } from '@/components/shell/session';
import { Dot, type Tone } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Notice } from '@/components/ui/notice';
import { Section } from '@/components/ui/page';
import { Loaded, Loading } from '@/components/ui/states';
import { ActionsTh, Table, Td, Th, Tr } from '@/components/ui/table';
import { formatEstimate } from '@/lib/domain/counts';
import { formatDuration, plural } from '@/lib/domain/format';
import type { QueueHealth } from '@/lib/domain/health';
import { type HeldKeyView, holdWords, type KeyHold } from '@/lib/domain/lines';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';

const SHOWN_AT_FIRST = 8;

const tones: Record<KeyHold, Tone> = {
  running: 'accent',
  delayed: 'warning',
  retrying: 'warning',
  unreleased: 'warning',
  failed: 'danger',
};

interface RowProps {
  held: HeldKeyView;
  now: number;
  /** Left out for a viewer. */
  actions: Actions | undefined;
  onOpen(id: string): void;
}

function KeyRow({ held: { key, hold, since, waiting, message }, now, actions, onOpen }: RowProps) {
  const q = `${formatTerm('key', key)} ${formatTerm('queue', message.queue)}`;
  const href = outboxPath(useOutbox(), 'messages', { q });
  const duration = formatDuration(Math.max(1_000, now - Date.parse(since)));
  const keyLink = (
    <Link href={href} prefetch={false} title={key} className="block truncate font-mono text-xs hover:underline">
      {key}
    </Link>
  );
  return (
    <Tr>
      <Td className="max-md:hidden">{keyLink}</Td>
      <Td className="max-md:py-1.5">
        <div className="flex items-baseline gap-1.5 font-medium md:hidden">
          <span className="font-normal text-muted text-xs">Key</span>
          {keyLink}
        </div>
        <button
          type="button"
          title={message.error ?? undefined}
          className="group flex w-full items-center gap-2 text-left"
          onClick={() => onOpen(message.id)}
        >
          <Dot tone={tones[hold]} />
          <span className="group-hover:underline md:shrink-0">
            Message {message.id} {holdWords[hold]}
          </span>
          <span className="truncate text-muted max-md:hidden">{message.error ?? message.topic}</span>
        </button>
        <p className="text-muted text-xs md:hidden">Held for {duration}</p>
      </Td>
      <Td numeric className="max-md:hidden">
        {duration}
      </Td>
      <Td numeric muted={waiting.count === 0}>
        {formatEstimate(waiting)}
      </Td>
      {actions && (
        <Td className="pr-1.5 pl-0">
          {message.state === 'sent' ? (
            // A retry would skip it and a replay would wait behind it. Only a purge frees the key, and not while it runs.
            hold !== 'running' && (
              <Button
                size="sm"
                variant="ghost"
                className="float-right"
                aria-label={`Purge the message that holds ${key}`}
                onClick={() => actions.act('purge', asShown([message]))}
              >
                Purge
              </Button>
            )
          ) : (
            <RowActions
              actions={actions}
              states={[message.state]}
              target={asShown([message])}
              name={`the message that holds ${key}`}
            />
          )}
        </Td>
      )}
    </Tr>
  );
}

export function HeldKeys({ queue: { name } }: { queue: QueueHealth }) {
  const outbox = useOutbox();
  const canOperate = useCan('operator');
  const actions = useActions();
  const [opened, open] = useQueryState('message');
  const [expanded, setExpanded] = useState(false);
  const query = useQuery(api.queues.keys.queryOptions({ input: { outbox, queue: name }, refetchInterval: LIVE_MS }));
  return (
    <Section title="Held keys" description="A key's later messages wait until its first one has finished.">
      <Loaded query={query} loading={<Loading rows={2} />}>
        {({ items, complete, redisError }) => (
          <>
            {redisError && <Notice tone="danger">The keys that jobs hold are unknown. {redisError}</Notice>}
            {items.length === 0 && !redisError && (
              <p className="rounded-lg border px-4 py-3 text-muted">No key is held.</p>
            )}
            {items.length > 0 && (
              <Table label="Held keys" className="table-fixed">
                <thead>
                  <tr>
                    <Th className="w-48 max-md:hidden">Key</Th>
                    <Th>Held by</Th>
                    <Th numeric className="w-28 max-md:hidden">
                      For
                    </Th>
                    <Th numeric className="w-20">
                      Waiting
                    </Th>
                    {canOperate && <ActionsTh className="w-18" />}
                  </tr>
                </thead>
                <tbody>
                  {items.slice(0, expanded ? undefined : SHOWN_AT_FIRST).map((held) => (
                    <KeyRow
                      key={held.message.id}
                      held={held}
                      now={query.dataUpdatedAt}
                      actions={canOperate ? actions : undefined}
                      onOpen={open}
                    />
                  ))}
                </tbody>
              </Table>
            )}
            {items.length > SHOWN_AT_FIRST && (
              <Button variant="ghost" size="sm" className="self-start" onClick={() => setExpanded(!expanded)}>
                {expanded ? 'Show fewer keys' : `Show ${plural(items.length - SHOWN_AT_FIRST, 'more key')}`}
              </Button>
            )}
            {!complete && !redisError && (
              <p className="text-muted text-xs">More keys may be held than are listed here.</p>
            )}
          </>
        )}
      </Loaded>
      {actions.dialog}
      {opened && <MessageDrawer id={opened} onOpen={open} onClose={() => open(null)} />}
    </Section>
  );
}
