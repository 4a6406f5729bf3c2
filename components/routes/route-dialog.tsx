'use client';

import { useMutation } from '@tanstack/react-query';
import { useRouter } from 'next/navigation';
import { type ChangeEvent, useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input, Textarea } from '@/components/ui/input';
import { Select } from '@/components/ui/select';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';
import type { Route } from '@/lib/domain/routes';
import { DEFAULT_BACKOFF, formOf, type RouteForm, routeOf } from './route-form';

interface RouteDialogProps {
  /** The route to change. Without one, a route is added. */
  route: Route | undefined;
  /** The topic of a stuck message that led here. */
  topic: string | null;
  taken: string[];
  onClose(): void;
}

export function RouteDialog({ route, topic, taken, onClose }: RouteDialogProps) {
  const outbox = useOutbox();
  const [form, setForm] = useState(() => formOf(route ?? { pattern: topic ?? '' }));
  const router = useRouter();
  const save = useMutation(
    api.routes.set.mutationOptions({
      meta: { inlineError: true },
      onSuccess({ pattern, queues }) {
        toast.success(`${pattern} now goes to ${queues.join(', ')}.`, {
          description: 'A retry moves stuck messages onto it.',
        });
        if (topic === null) onClose();
        else router.push(outboxPath(outbox, 'messages', { q: `state:stuck ${formatTerm('topic', topic)}` }));
      },
    }),
  );
  const bind = (name: keyof RouteForm) => ({
    value: form[name],
    onChange: (event: ChangeEvent<HTMLInputElement>) => setForm({ ...form, [name]: event.target.value }),
  });
  const isTaken = !route && !save.isSuccess && taken.includes(form.pattern.trim());
  const backoffs = [...new Set(['exponential', 'fixed', form.backoffType])].map((value) => ({ value, label: value }));
  return (
    <Confirm
      title={route ? `Edit route ${route.pattern}` : 'Add a route'}
      description="Its queues apply to events emitted from now on, and to messages that are retried."
      action="Save route"
      busy={save.isPending}
      disabled={isTaken}
      error={save.error}
      onClose={onClose}
      onConfirm={() => save.mutate({ outbox, ...routeOf(form, route?.options) })}
    >
      {!route && (
        <Field
          label="Topic pattern"
          hint="* stands for any text."
          error={isTaken && 'This pattern has a route. Edit that one.'}
        >
          <Input required className="font-mono" placeholder="order-*" spellCheck={false} {...bind('pattern')} />
        </Field>
      )}
      <Field label="Queues" hint="One to a line. Each gets its own message.">
        <Textarea required className="font-mono" spellCheck={false} {...bind('queues')} />
      </Field>
      <div className="grid grid-cols-2 gap-4">
        <Field label="Attempts">
          <Input type="number" min={1} placeholder="3" {...bind('attempts')} />
        </Field>
        <Field label="Priority">
          <Input type="number" min={0} placeholder="None" {...bind('priority')} />
        </Field>
        <Field label="Back-off">
          <Select
            value={form.backoffType}
            options={backoffs}
            onChange={(backoffType) => setForm({ ...form, backoffType })}
          />
        </Field>
        <Field label="First delay (ms)">
          <Input type="number" min={0} placeholder={String(DEFAULT_BACKOFF.delay)} {...bind('backoffDelay')} />
        </Field>
      </div>
      <Field label="Size limit (bytes)" hint="A larger payload becomes stuck instead of reaching Redis.">
        <Input type="number" min={1} placeholder="None" {...bind('maxBytes')} />
      </Field>
    </Confirm>
  );
}

export function DeleteRouteDialog({ route, onClose }: { route: Route; onClose(): void }) {
  const outbox = useOutbox();
  const remove = useMutation(
    api.routes.delete.mutationOptions({
      meta: { inlineError: true },
      onSuccess({ pattern }) {
        toast.success(`The route ${pattern} was deleted.`);
        onClose();
      },
    }),
  );
  return (
    <Confirm
      title={`Delete route ${route.pattern}?`}
      description={`It will send no more events to ${route.queues.join(', ')}. A topic that no other route matches goes to the queue with its own name. Messages that wait keep their queues.`}
      action="Delete route"
      danger
      busy={remove.isPending}
      error={remove.error}
      onClose={onClose}
      onConfirm={() => remove.mutate({ outbox, pattern: route.pattern })}
    />
  );
}
