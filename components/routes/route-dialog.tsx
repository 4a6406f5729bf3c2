'use client';

import { useMutation } from '@tanstack/react-query';
import { useRouter } from 'next/navigation';
import { type ChangeEvent, useState } from 'react';
import { toast } from 'sonner';
import { api, type Inputs } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input, Textarea } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';
import { useReason } from '@/components/ui/reason';
import { Select } from '@/components/ui/select';
import { durationText } from '@/lib/domain/durations';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';
import type { Route, SeenRoute } from '@/lib/domain/routes';
import { decisionIn } from '@/lib/domain/seen';
import { KeepOrReplace } from './keep-or-replace';
import { DEFAULT_BACKOFF, delayIn, formOf, type RouteForm, routeOf } from './route-form';

/** A preview, or a question about own queues, is out of date once one of these changes. */
const PREVIEWED = ['pattern', 'queues', 'prefix', 'from'];

interface RouteDialogProps {
  /** The route to change. Without one, a route is added. */
  route: Route | undefined;
  /** The topic of a stuck message that led here. */
  topic: string | null;
  taken: string[];
  onClose(): void;
}

export function RouteDialog({ route: latest, topic, taken, onClose }: RouteDialogProps) {
  const outbox = useOutbox();
  // The route as it was when the dialog opened. The save is refused if a colleague has changed it since.
  const [route] = useState(latest);
  const { reason, reasonField } = useReason();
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
  const preview = useMutation(api.routes.set.mutationOptions({ meta: { inlineError: true } }));
  const bind = (name: keyof RouteForm) => ({
    value: form[name],
    onChange(event: ChangeEvent<HTMLInputElement>): void {
      setForm({ ...form, [name]: event.target.value });
      if (!PREVIEWED.includes(name)) return;
      save.reset();
      preview.reset();
    },
  });
  const error = save.error ?? preview.error;
  const decision = decisionIn<SeenRoute>(error);
  const change = { outbox, ...routeOf(form, route?.options), reason };
  const addsQueue = change.queues.some((queue) => !route?.queues.includes(queue));
  const from = addsQueue ? change.from : undefined;
  const needsPreview = from !== undefined || change.prefix !== (route?.prefix ?? null);
  const plan = preview.data;
  const send = (answer: Pick<Inputs['routes']['set'], 'keep' | 'replace' | 'seen'>): void => {
    save.reset();
    (needsPreview ? preview : save).mutate({ ...change, from, ...answer, dryRun: needsPreview });
  };
  const confirm = (): void => {
    if (!plan) send({ seen: { route: route ?? null } });
    else
      save.mutate(
        { ...preview.variables, ...change, from, dryRun: false, seen: plan.seen },
        { onError: preview.reset },
      );
  };
  const isBadDelay = Number.isNaN(delayIn(form.backoffDelay));
  const isTaken = !route && !save.isSuccess && taken.includes(form.pattern.trim());
  const backoffs = [...new Set(['exponential', 'fixed', form.backoffType])].map((value) => ({ value, label: value }));
  return (
    <Confirm
      title={route ? `Edit route ${route.pattern}` : 'Add a route'}
      description="Its queues apply to events emitted from now on, and to retries. Its options and size limit also apply to messages that wait."
      action={needsPreview && !plan ? 'Preview' : 'Save route'}
      secondStep={plan !== undefined}
      busy={save.isPending || preview.isPending}
      disabled={isTaken || isBadDelay || decision !== undefined}
      error={decision ? null : error}
      onClose={onClose}
      onConfirm={confirm}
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
      <Field label="Queues" hint="Each gets its own message. Put a name that has spaces in quotes.">
        <Textarea required rows={2} className="font-mono" spellCheck={false} {...bind('queues')} />
      </Field>
      {(addsQueue || !route) && (
        <Field label="History" hint="Such as 7d. A newly named queue gets that much first, and then new events.">
          <Input placeholder="None" {...bind('from')} />
        </Field>
      )}
      <div className="grid grid-cols-2 gap-4">
        <Field label="Job name">
          <Input placeholder="The topic" spellCheck={false} {...bind('jobName')} />
        </Field>
        <Field label="Key prefix">
          <Input placeholder="The outbox's" spellCheck={false} {...bind('prefix')} />
        </Field>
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
        <Field label="First delay" error={isBadDelay && 'Give a duration, such as 500ms.'}>
          <Input placeholder={durationText(DEFAULT_BACKOFF.delay)} {...bind('backoffDelay')} />
        </Field>
      </div>
      <Field label="Size limit" hint="Such as 256 KiB. A larger payload becomes stuck.">
        <Input placeholder="None" {...bind('maxBytes')} />
      </Field>
      {reasonField}
      {decision && (
        <KeepOrReplace question={decision.question} onChoose={(choice) => send({ ...choice, seen: decision.seen })} />
      )}
      {plan && (
        <Notice scrollTo tone={plan.history?.warning ? 'warning' : 'accent'}>
          {[plan.history?.summary, plan.history?.warning, ...(plan.notes ?? [])].join(' ').trim() ||
            'No job has to move.'}
        </Notice>
      )}
    </Confirm>
  );
}

export function DeleteRouteDialog({ route, onClose }: { route: Route; onClose(): void }) {
  const outbox = useOutbox();
  const { reason, reasonField } = useReason();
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
      description={`It will send no more events to ${route.queues.join(', ')}. A topic that no other route matches goes to the queue with its own name. Messages that wait keep their queues, job options and size limit.`}
      action="Delete route"
      danger
      busy={remove.isPending}
      error={remove.error}
      onClose={onClose}
      onConfirm={() => remove.mutate({ outbox, pattern: route.pattern, reason, seen: { route } })}
    >
      {reasonField}
    </Confirm>
  );
}
