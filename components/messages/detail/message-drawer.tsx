'use client';

import { useQuery } from '@tanstack/react-query';
import { ChevronDown, ChevronUp, Pencil } from 'lucide-react';
import Link from 'next/link';
import { type KeyboardEvent, useState } from 'react';
import { ActionButtons } from '@/components/actions/action-controls';
import { asShown } from '@/components/actions/catalogue';
import { EditDialog } from '@/components/actions/edit-dialog';
import { useActions } from '@/components/actions/use-actions';
import { api, LIVE_MS } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Drawer } from '@/components/ui/drawer';
import { Section } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { outboxPath } from '@/lib/domain/links';
import type { MessageDetail } from '@/lib/domain/message-detail';
import { formatTerm } from '@/lib/domain/query/format';
import { MessageFacts } from './facts';
import { Json, Payload } from './payload';
import { Problem } from './problem';
import { Related } from './related';
import { StateBadge } from './state-badge';
import { Timeline } from './timeline';
import { Waterfall } from './waterfall';

interface MessageDrawerProps {
  id: string;
  /** Its neighbours in the list behind. */
  previous?: string;
  next?: string;
  onOpen(id: string): void;
  onClose(): void;
}

function Sections({ message, onOpen }: { message: MessageDetail; onOpen(id: string): void }) {
  const outbox = useOutbox();
  const elsewhere = message.related.filter(({ id }) => !message.chain?.rows.some((row) => row.message?.id === id));
  const wholeKey = message.key !== null && (
    <Link
      className="link text-muted text-xs"
      href={outboxPath(outbox, 'messages', { q: formatTerm('key', message.key), order: 'oldest' })}
    >
      List them all
    </Link>
  );
  return (
    <>
      <Problem message={message} onOpen={onOpen} />
      <MessageFacts message={message} />
      {message.chain && <Waterfall chain={message.chain} current={message.id} onOpen={onOpen} />}
      <Timeline message={message} />
      <Payload message={message} />
      {message.headers && (
        <Section title="Headers">
          <Json text={message.headers} />
        </Section>
      )}
      <Related title="This event elsewhere" messages={elsewhere} current={message.id} onOpen={onOpen} />
      <Related
        title="This key, in order"
        actions={wholeKey}
        messages={message.keyEvents}
        current={message.id}
        onOpen={onOpen}
      />
    </>
  );
}

export function MessageDrawer({ id, previous, next, onOpen, onClose }: MessageDrawerProps) {
  const outbox = useOutbox();
  const canOperate = useCan('operator');
  const canEdit = useCan('admin');
  const actions = useActions();
  const [editing, setEditing] = useState<MessageDetail>();
  const query = useQuery(api.messages.get.queryOptions({ input: { outbox, id }, refetchInterval: LIVE_MS }));
  const message = query.data;

  function step(event: KeyboardEvent): void {
    const neighbour = { ArrowUp: previous, k: previous, ArrowDown: next, j: next }[event.key];
    const target = event.target as Element;
    // Keys also bubble here from the dialogs that the drawer opens.
    if (!neighbour || !event.currentTarget.contains(target) || target.closest('pre, [role=radiogroup]')) return;
    event.preventDefault();
    onOpen(neighbour);
  }

  return (
    <Drawer
      onClose={onClose}
      onKeyDown={step}
      title={
        <span className="flex items-center gap-3">
          Message {id} {message && <StateBadge message={message} />}
        </span>
      }
      actions={
        <>
          <Button
            variant="ghost"
            size="icon"
            aria-label="Previous message"
            disabled={!previous}
            onClick={() => previous && onOpen(previous)}
          >
            <ChevronUp />
          </Button>
          <Button
            variant="ghost"
            size="icon"
            aria-label="Next message"
            disabled={!next}
            onClick={() => next && onOpen(next)}
          >
            <ChevronDown />
          </Button>
        </>
      }
      footer={
        message &&
        !message.cancelled &&
        canOperate && (
          <>
            <ActionButtons actions={actions} states={[message.state]} target={asShown([message])} />
            {canEdit && (message.state === 'stuck' || message.state === 'pending') && (
              <Button className="ml-auto max-sm:px-2" onClick={() => setEditing(message)}>
                <Pencil /> <span className="max-sm:sr-only">Edit and retry</span>
              </Button>
            )}
          </>
        )
      }
    >
      <Loaded query={query}>{(loaded) => <Sections message={loaded} onOpen={onOpen} />}</Loaded>
      {actions.dialog}
      {editing && <EditDialog message={editing} onClose={() => setEditing(undefined)} />}
    </Drawer>
  );
}
