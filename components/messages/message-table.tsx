'use client';

import { ArrowDown, ArrowUp } from 'lucide-react';
import { type MouseEvent, useRef } from 'react';
import { RowActions } from '@/components/actions/action-controls';
import { asShown } from '@/components/actions/catalogue';
import type { Actions } from '@/components/actions/use-actions';
import { useShortcuts } from '@/components/shell/help';
import { Badge } from '@/components/ui/badge';
import { Checkbox } from '@/components/ui/checkbox';
import { ActionsTh, Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import type { Message, Order } from '@/lib/domain/messages';
import { isFoundById } from '@/lib/domain/query/hints';
import { parseQuery } from '@/lib/domain/query/parse';
import { StateBadge } from './detail/state-badge';
import type { Selection } from './selection';

interface RowProps {
  q: string;
  messages: Message[];
  selection: Selection;
  openId: string | null;
  /** Left out for a viewer, who then gets no checkboxes either. */
  actions?: Actions;
  onOpen(id: string): void;
}

const keepFromRow = (event: MouseEvent): void => event.stopPropagation();

function MessageRow({ q, message, messages, selection, openId, actions, onOpen }: RowProps & { message: Message }) {
  const { id, topic, queue, key, error, preview } = message;
  const foundById = isFoundById(parseQuery(q), message);
  return (
    <Tr
      data-id={id}
      selected={selection.has(id) || id === openId}
      className="font-mono text-xs has-[[data-opener]:focus-visible]:bg-subtle has-[[data-opener]:focus-visible]:shadow-[inset_2px_0_var(--accent)]"
      onClick={() => onOpen(id)}
    >
      {actions && (
        <Td className="select-none pr-0" onClick={keepFromRow}>
          <Checkbox
            aria-label={`Select message ${id}`}
            checked={selection.has(id)}
            onCheckedChange={(_, { event }) =>
              selection.toggle(messages, id, 'shiftKey' in event && event.shiftKey === true)
            }
          />
        </Td>
      )}
      <Td className="font-sans max-sm:pr-0">
        <StateBadge message={message} />
        <p className="mt-0.5 text-muted sm:hidden">
          <Time value={message.createdAt} relative />
        </p>
      </Td>
      <Td>
        <button
          type="button"
          data-opener
          title={topic}
          className="block w-full scroll-my-24 truncate text-left outline-none"
        >
          {foundById && (
            <span className="mr-1.5 font-sans">
              <Badge>id {id}</Badge>
            </span>
          )}
          {topic}
          <span className="sr-only">, open message {id}</span>
        </button>
        <p className="truncate text-muted md:hidden">{key === null ? queue : `${queue} · ${key}`}</p>
      </Td>
      <Td muted className="truncate max-md:hidden" title={queue}>
        {queue}
      </Td>
      <Td className="truncate max-md:hidden" title={key ?? undefined}>
        {key}
      </Td>
      <Td muted={!error} className="truncate max-xl:hidden">
        {error ? (
          <span className="font-sans" title={error}>
            {error}
          </span>
        ) : (
          preview
        )}
      </Td>
      <Td numeric muted className="font-sans max-sm:hidden">
        <Time value={message.createdAt} />
      </Td>
      {actions && (
        <Td className="py-0 pr-1.5 pl-0 font-sans" onClick={keepFromRow}>
          <RowActions actions={actions} states={[message.state]} target={asShown([message])} name={`message ${id}`} />
        </Td>
      )}
    </Tr>
  );
}

interface MessageTableProps extends RowProps {
  order: Order;
  onOrder(order: Order): void;
}

export function MessageTable({ order, onOrder, ...row }: MessageTableProps) {
  const { messages, selection, actions } = row;
  const body = useRef<HTMLTableSectionElement>(null);
  const allChosen = messages.every(({ id }) => selection.has(id));
  const Arrow = order === 'newest' ? ArrowDown : ArrowUp;
  const focusedRow = () => body.current?.querySelector<HTMLElement>('tr:focus-within');

  function move(direction: 'nextElementSibling' | 'previousElementSibling'): void {
    const from = focusedRow();
    (from ? from[direction] : body.current)?.querySelector<HTMLElement>('[data-opener]')?.focus();
  }

  function toggleFocused(range: boolean): void {
    const id = focusedRow()?.dataset.id;
    if (id && actions) selection.toggle(messages, id, range);
  }

  useShortcuts({
    j: () => move('nextElementSibling'),
    k: () => move('previousElementSibling'),
    x: () => toggleFocused(false),
    'Shift+x': () => toggleFocused(true),
    Escape: selection.clear,
  });

  return (
    <Table label="Messages" className="table-fixed">
      <thead>
        <tr>
          {actions && (
            <Th className="w-8 pr-0">
              <Checkbox
                aria-label="Select all loaded messages"
                checked={allChosen}
                indeterminate={!allChosen && selection.chosen.length > 0}
                onCheckedChange={() => selection.choose(allChosen ? [] : messages)}
              />
            </Th>
          )}
          <Th className="w-22 sm:w-26">State</Th>
          <Th className="xl:w-44">Topic</Th>
          <Th className="max-md:hidden xl:w-34">Queue</Th>
          <Th className="max-md:hidden xl:w-30">Key</Th>
          <Th className="max-xl:hidden">Error or payload</Th>
          <Th numeric className="w-32 max-sm:hidden" aria-sort={order === 'newest' ? 'descending' : 'ascending'}>
            <button
              type="button"
              className="inline-flex items-center gap-1 hover:text-fg"
              onClick={() => onOrder(order === 'newest' ? 'oldest' : 'newest')}
            >
              Committed <Arrow className="size-3" />
            </button>
          </Th>
          {actions && <ActionsTh className="w-16" />}
        </tr>
      </thead>
      <tbody ref={body}>
        {messages.map((message) => (
          <MessageRow key={message.id} message={message} {...row} />
        ))}
      </tbody>
    </Table>
  );
}
