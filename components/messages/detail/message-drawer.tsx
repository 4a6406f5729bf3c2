'use client';

import { useQuery } from '@tanstack/react-query';
import { ChevronDown, ChevronUp, Pencil } from 'lucide-react';
import Link from 'next/link';
import { type KeyboardEvent, useState } from 'react';
import { ActionButtons } from '@/components/actions/action-controls';
import { EditDialog } from '@/components/actions/edit-dialog';
import { useActions } from '@/components/actions/use-actions';
import { api, LIVE_MS } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Drawer } from '@/components/ui/drawer';
import { Section } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { outboxPath } from '@/lib/domain/links';
import type { Story } from '@/lib/domain/message-detail';
import { formatTerm } from '@/lib/domain/query/format';
import { Particulars } from './facts';
import { Json, Payload } from './payload';
import { Trouble } from './problem';
import { Relatives } from './related';
import { Standing } from './state-badge';
import { Timeline } from './timeline';

interface StoryDrawerProps {
  id: string;
  /** Its neighbours in the list behind. */
  previous?: string;
  next?: string;
  onOpen(id: string): void;
  onClose(): void;
}

function Chapters({ story, onOpen }: { story: Story; onOpen(id: string): void }) {
  const outbox = useOutbox();
  const wholeKey = story.key !== null && (
    <Link
      className="link text-muted text-xs"
      href={outboxPath(outbox, 'messages', { q: formatTerm('key', story.key), order: 'oldest' })}
    >
      List them all
    </Link>
  );
  return (
    <>
      <Trouble story={story} onOpen={onOpen} />
      <Particulars story={story} />
      <Timeline story={story} />
      <Payload story={story} />
      {story.headers && (
        <Section title="Headers">
          <Json text={story.headers} />
        </Section>
      )}
      <Relatives title="This event elsewhere" messages={story.related} current={story.id} onOpen={onOpen} />
      <Relatives
        title="This key, in order"
        actions={wholeKey}
        messages={story.keyEvents}
        current={story.id}
        onOpen={onOpen}
      />
    </>
  );
}

export function StoryDrawer({ id, previous, next, onOpen, onClose }: StoryDrawerProps) {
  const outbox = useOutbox();
  const canOperate = useCan('operator');
  const canEdit = useCan('admin');
  const actions = useActions();
  const [editing, setEditing] = useState<Story>();
  const query = useQuery(api.messages.get.queryOptions({ input: { outbox, id }, refetchInterval: LIVE_MS }));
  const story = query.data;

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
          Message {id} {story && <Standing message={story} />}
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
        story &&
        canOperate && (
          <>
            <ActionButtons actions={actions} states={[story.state]} target={{ ids: [id] }} />
            {canEdit && (story.state === 'stuck' || story.state === 'pending') && (
              <Button className="ml-auto max-sm:px-2" onClick={() => setEditing(story)}>
                <Pencil /> <span className="max-sm:sr-only">Edit and retry</span>
              </Button>
            )}
          </>
        )
      }
    >
      <Loaded query={query}>{(loaded) => <Chapters story={loaded} onOpen={onOpen} />}</Loaded>
      {actions.dialog}
      {editing && <EditDialog story={editing} onClose={() => setEditing(undefined)} />}
    </Drawer>
  );
}
