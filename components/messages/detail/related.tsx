import clsx from 'clsx';
import type { ReactNode } from 'react';
import { Section } from '@/components/ui/page';
import { Time } from '@/components/ui/time';
import type { Message } from '@/lib/domain/messages';
import { StateBadge } from './state-badge';

interface RelativesProps {
  title: string;
  actions?: ReactNode;
  messages: Message[];
  current: string;
  onOpen(id: string): void;
}

/** Other messages that belong to this one's message. */
export function Related({ title, actions, messages, current, onOpen }: RelativesProps) {
  if (messages.every(({ id }) => id === current)) return null;
  return (
    <Section title={title} actions={actions}>
      <ul aria-label={title} className="divide-y overflow-hidden rounded-lg border">
        {messages.map((message) => (
          <li key={message.id}>
            <button
              type="button"
              aria-current={message.id === current}
              onClick={() => onOpen(message.id)}
              className={clsx(
                'flex h-8 w-full items-center gap-3 px-3 text-left text-xs',
                message.id === current ? 'bg-subtle' : 'hover:bg-subtle/60',
              )}
            >
              <span className="w-24 shrink-0">
                <StateBadge message={message} />
              </span>
              <span className="flex-1 truncate font-mono">
                {message.topic} <span className="text-muted">→ {message.queue}</span>
              </span>
              {message.replayOf && <span className="text-muted">replay</span>}
              <span className="text-muted max-sm:hidden">
                <Time value={message.createdAt} />
              </span>
            </button>
          </li>
        ))}
      </ul>
    </Section>
  );
}
