'use client';

import { useQuery } from '@tanstack/react-query';
import { Pencil } from 'lucide-react';
import Link from 'next/link';
import { api } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { ButtonLink } from '@/components/ui/button';
import { Code } from '@/components/ui/code';
import { Section } from '@/components/ui/page';
import { Loaded, Loading } from '@/components/ui/states';
import { outboxPath, queuePath } from '@/lib/domain/links';
import type { Route } from '@/lib/domain/routes';

function RouteRow({ route: { pattern, queues }, name }: { route: Route; name: string }) {
  const outbox = useOutbox();
  const mayEdit = useCan('admin');
  const others = queues.filter((queue) => queue !== name);
  return (
    <li className="flex min-h-9 items-center gap-3 pr-1 pl-4">
      <span className="wrap-anywhere py-2 font-mono text-xs">{pattern}</span>
      <span className="wrap-anywhere flex flex-1 flex-wrap justify-end gap-x-2 py-2 pr-3 text-muted text-xs">
        {others.length > 0 ? 'also to' : 'only to this queue'}
        {others.map((queue) => (
          <Link key={queue} href={queuePath(outbox, queue)} className="font-mono hover:underline">
            {queue}
          </Link>
        ))}
      </span>
      {mayEdit && (
        <ButtonLink
          variant="ghost"
          size="icon"
          className="-ml-4"
          aria-label={`Edit ${pattern}`}
          href={outboxPath(outbox, 'routes', { add: pattern })}
        >
          <Pencil />
        </ButtonLink>
      )}
    </li>
  );
}

export function QueueRoutes({ name }: { name: string }) {
  const query = useQuery(api.routes.list.queryOptions({ input: { outbox: useOutbox() } }));
  return (
    <Section title="Routes" description="The topics whose events come here.">
      <Loaded query={query} loading={<Loading rows={1} />}>
        {({ items }) => {
          const routes = items.filter(({ queues }) => queues.includes(name));
          return (
            <ul aria-label="Routes" className="flex-1 divide-y rounded-lg border">
              {routes.map((route) => (
                <RouteRow key={route.pattern} route={route} name={name} />
              ))}
              {routes.length === 0 && (
                <li className="px-4 py-2 text-muted">
                  No route names this queue. It gets the topic <Code>{name}</Code>, unless a route matches that.
                </li>
              )}
            </ul>
          );
        }}
      </Loaded>
    </Section>
  );
}
