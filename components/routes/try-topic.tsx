'use client';

import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { CornerDownRight } from 'lucide-react';
import { useQueryState } from 'nuqs';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Code } from '@/components/ui/code';
import { Input } from '@/components/ui/input';
import { Section } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';

export function TryTopic() {
  const [typed, setTyped] = useQueryState('topic', { defaultValue: '' });
  const topic = typed.trim();
  const query = useQuery(
    api.routes.resolve.queryOptions({
      input: { outbox: useOutbox(), topic },
      enabled: topic !== '',
      placeholderData: keepPreviousData,
    }),
  );
  return (
    <Section title="Try a topic" description="See where an event would go. Nothing is sent.">
      <Input
        aria-label="Topic"
        className="max-w-sm font-mono"
        placeholder="order-created"
        maxLength={255}
        spellCheck={false}
        autoCapitalize="none"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      {topic !== '' && (
        <Loaded query={query} loading={null}>
          {({ items }) => (
            <ul aria-label="Queues for this topic" aria-live="polite" className="flex flex-col gap-1.5">
              {items.map(({ queue, pattern, problem }) => (
                <li key={queue} className="flex gap-2">
                  <CornerDownRight className="mt-0.5 size-3.5 shrink-0 text-muted" />
                  {problem ? (
                    <span className="wrap-anywhere text-danger">It would be stuck. {problem} Add a route for it.</span>
                  ) : (
                    <span className="wrap-anywhere text-muted">
                      <Code>{queue}</Code> {pattern === null ? 'because no route matches' : `by the route ${pattern}`}
                    </span>
                  )}
                </li>
              ))}
            </ul>
          )}
        </Loaded>
      )}
    </Section>
  );
}
