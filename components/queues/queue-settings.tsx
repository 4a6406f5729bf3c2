'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import { type ReactNode, useId, useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Switch } from '@/components/ui/checkbox';
import { Confirm } from '@/components/ui/confirm';
import { Input } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';
import { useReason } from '@/components/ui/reason';
import { Segmented } from '@/components/ui/segmented';
import { durationText } from '@/lib/domain/durations';
import type { QueueHealth } from '@/lib/domain/health';
import { queueNameProblem } from '@/lib/domain/jobs';
import type { QueueSettings as Settings } from '@/lib/domain/queue-settings';

type Change = Partial<Omit<Settings, 'finishWithinSeconds'>> & { finishWithin?: string };

interface Request {
  queue: string;
  change: Change;
  /** The settings that were on screen, so that a colleague's change since then is noticed. */
  seen: Settings;
}

function SettingsDialog({ queue, change, seen, onClose }: Request & { onClose(): void }) {
  const input = { outbox: useOutbox(), queue, ...change, seen };
  const { reason, reasonField } = useReason();
  const save = useMutation(
    api.queues.set.mutationOptions({
      meta: { inlineError: true },
      onSuccess({ summary }) {
        toast.success(summary);
        onClose();
      },
    }),
  );
  // Once the change is under way, `seen` is out of date and another preview would be refused.
  const preview = useQuery(
    api.queues.set.queryOptions({ input: { ...input, dryRun: true }, gcTime: 0, enabled: save.isIdle }),
  );
  const releases = preview.data && (preview.data.released.count > 0 || !preview.data.released.exact);
  return (
    <Confirm
      title={`Change ${queue}`}
      action={releases ? 'Save and release' : 'Save'}
      danger={releases}
      disabled={!preview.data}
      busy={save.isPending}
      error={save.error ?? preview.error}
      onClose={onClose}
      onConfirm={() => save.mutate({ ...input, reason })}
    >
      {!preview.error && (
        <Notice tone={releases ? 'warning' : 'neutral'}>{preview.data?.summary ?? 'Checking…'}</Notice>
      )}
      {reasonField}
    </Confirm>
  );
}

function Setting({ control, children }: { control: ReactNode; children: ReactNode }) {
  return (
    <div className="flex flex-col gap-1 bg-surface px-4 py-3">
      <div className="flex min-h-8 flex-wrap items-center justify-between gap-x-4 gap-y-2 font-medium">{control}</div>
      <p className="text-muted text-xs/5">{children}</p>
    </div>
  );
}

function FinishWithin({
  seconds,
  disabled,
  onChange,
}: {
  seconds: number;
  disabled: boolean;
  onChange(typed: string): void;
}) {
  const saved = durationText(seconds * 1_000);
  const [typed, setTyped] = useState(saved);
  const id = useId();
  return (
    <form
      className="flex flex-1 items-center gap-2"
      onSubmit={(event) => {
        event.preventDefault();
        onChange(typed);
      }}
    >
      <label htmlFor={id} className="mr-1 whitespace-nowrap">
        Finish within
      </label>
      <div className="w-20">
        <Input
          id={id}
          required
          className="font-normal"
          value={typed}
          disabled={disabled}
          onChange={(event) => setTyped(event.target.value)}
        />
      </div>
      {typed !== saved && (
        <Button type="submit" size="sm">
          Change
        </Button>
      )}
    </form>
  );
}

const policies = [
  { value: 'block', label: 'Block on failure' },
  { value: 'skip', label: 'Skip failures' },
] as const;

export function QueueSettings({ queue: { name, settings } }: { queue: QueueHealth }) {
  const { ordered, onFailure, fair, finishWithinSeconds } = settings;
  const disabled = !useCan('operator') || queueNameProblem(name) !== undefined;
  const [request, setRequest] = useState<Request>();
  const ask = (change: Change): void => setRequest({ queue: name, change, seen: settings });
  return (
    <section aria-label="Settings" className="grid gap-px overflow-hidden rounded-lg border bg-line lg:grid-cols-3">
      <Setting
        control={
          <>
            <Switch
              label="Ordered"
              checked={ordered}
              disabled={disabled}
              onCheckedChange={(on) => ask({ ordered: on })}
            />
            {ordered && !disabled && (
              <Segmented
                aria-label="When a job fails for good"
                value={onFailure}
                options={policies}
                onChange={(policy) => ask({ onFailure: policy })}
              />
            )}
          </>
        }
      >
        Jobs with one key run one at a time, in order.{' '}
        {ordered &&
          (onFailure === 'block'
            ? 'A job that fails for good blocks its key.'
            : 'A key goes on past a job that fails for good.')}
      </Setting>
      <Setting
        control={<Switch label="Fair" checked={fair} disabled={disabled} onCheckedChange={(on) => ask({ fair: on })} />}
      >
        Tenants with work take turns, so one tenant's backlog does not delay the others.
      </Setting>
      <Setting
        control={
          <FinishWithin
            key={finishWithinSeconds}
            seconds={finishWithinSeconds}
            disabled={disabled}
            onChange={(finishWithin) => ask({ finishWithin })}
          />
        }
      >
        A job that is still unfinished after this long opens a finding.
      </Setting>
      {request && <SettingsDialog {...request} onClose={() => setRequest(undefined)} />}
    </section>
  );
}
