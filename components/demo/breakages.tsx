'use client';

import { useMutation } from '@tanstack/react-query';
import Link from 'next/link';
import type { ReactNode } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Dot } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Switch } from '@/components/ui/checkbox';
import { type DemoState, type Intervention, shopQueues } from '@/lib/domain/demo';
import { queuePath } from '@/lib/domain/links';

function Act({ action, disabled, children }: { action: Intervention; disabled?: boolean; children: string }) {
  const outbox = useOutbox();
  const allowed = useCan('operator');
  const act = useMutation(api.demo.intervene.mutationOptions({ onSuccess: ({ done }) => toast.success(done) }));
  return (
    <Button
      size="sm"
      busy={act.isPending}
      disabled={disabled || !allowed}
      onClick={() => act.mutate({ outbox, action })}
    >
      {children}
    </Button>
  );
}

function Part({ name, up, note, children }: { name: string; up?: boolean; note: ReactNode; children: ReactNode }) {
  return (
    <li className="flex flex-wrap items-center justify-between gap-x-4 gap-y-2 px-3 py-2.5">
      <div className="min-w-36 flex-1">
        <p className="flex items-center gap-2 font-medium">
          {name}
          {up !== undefined && (
            <span className="flex items-center gap-1.5 font-normal text-muted text-xs">
              <Dot tone={up ? 'success' : 'danger'} />
              {up ? 'running' : 'down'}
            </span>
          )}
        </p>
        <p className="text-muted text-xs">{note}</p>
      </div>
      {children}
    </li>
  );
}

export function Breakages({ running, outages }: DemoState) {
  const outbox = useOutbox();
  const allowed = useCan('operator');
  const outage = useMutation(api.demo.setOutage.mutationOptions());
  const watch = (
    <Link className="link whitespace-nowrap" href={queuePath(outbox, 'email')}>
      Watch the queue
    </Link>
  );
  return (
    <ul className="divide-y rounded-lg border">
      <Part name="Worker" up={running.worker} note="Without it, events wait and the lag rises.">
        {running.worker ? (
          <Act action="kill-worker">Kill the worker</Act>
        ) : (
          <Act action="start-worker">Start the worker</Act>
        )}
      </Part>
      <Part name="Redis" up={running.redis} note="Neither loses an event.">
        <div className="flex gap-2">
          {running.redis ? <Act action="stop-redis">Stop Redis</Act> : <Act action="start-redis">Start Redis</Act>}
          <Act action="flush-redis" disabled={!running.redis}>
            Flush
          </Act>
        </div>
      </Part>
      <Part name="Poison event" note="Its consumers cannot read it. Edit its payload to fix it.">
        <Act action="send-poison">Send poison</Act>
      </Part>
      <Part name="Event with no queue" note="It blocks only its key. Route it to email and retry.">
        <Act action="send-unroutable">Send unroutable</Act>
      </Part>
      <Part name="Held key" note={<>A cancellation waits for its order's failed e-mail. {watch}</>}>
        <Act action="hold-key">Hold a key</Act>
      </Part>
      <Part name="Noisy tenant" note={<>Its newsletters do not delay the shop's e-mails. {watch}</>}>
        <Act action="flood-tenant">Send a mailing</Act>
      </Part>
      <Part name="Failing consumers" note="Their jobs use up three attempts, and wait for a retry.">
        <div className="grid w-full grid-cols-2 gap-2 pt-1 pb-0.5">
          {shopQueues.map((queue) => (
            <Switch
              key={queue}
              label={
                <span>
                  <span className="font-mono text-xs">{queue}</span> <span className="text-muted">fails</span>
                </span>
              }
              disabled={!allowed}
              checked={outages.includes(queue)}
              onCheckedChange={(down) => outage.mutate({ outbox, queue, down })}
            />
          ))}
        </div>
      </Part>
    </ul>
  );
}
