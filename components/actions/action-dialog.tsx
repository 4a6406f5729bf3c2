'use client';

import { ORPCError } from '@orpc/client';
import { useMutation, useQuery } from '@tanstack/react-query';
import { useCallback, useState } from 'react';
import { api, client } from '@/components/api/client';
import { CountField, RedirectField, ReplayFields } from '@/components/runs/run-fields';
import { useSession } from '@/components/shell/session';
import { EnvironmentBadge } from '@/components/ui/badge';
import { Code } from '@/components/ui/code';
import { Confirm } from '@/components/ui/confirm';
import { Notice } from '@/components/ui/notice';
import { useReason } from '@/components/ui/reason';
import { Loading } from '@/components/ui/states';
import { plural } from '@/lib/domain/format';
import { type BulkAction, DEFAULT_MAX_FAILURES, type Run, type RunOptions } from '@/lib/domain/runs';
import { catalogue, type Target } from './catalogue';
import { Preview } from './preview';

interface ActionDialogProps {
  action: BulkAction;
  target: Target;
  onStarted(run: Run): void;
  onClose(): void;
}

/** A replay of more messages than this starts with a canary, unless the operator clears it. */
const CANARY_ABOVE = 100;
const CANARY = 10;

export function preview(outbox: string, action: BulkAction, target: Target, queue?: string): Promise<Run> {
  const input = { outbox, ...target, dryRun: true };
  if (action === 'redirect') return client.messages.redirect({ ...input, queue: queue ?? '' });
  return action === 'replay' ? client.messages.replay({ ...input, queue }) : client.messages[action](input);
}

const hasExpired = (error: Error | null): boolean => error instanceof ORPCError && error.code === 'NOT_FOUND';

export function ActionDialog({ action, target, onStarted, onClose }: ActionDialogProps) {
  const { outbox, outboxes } = useSession();
  const { label, effect, danger, needsQueue, resends } = catalogue[action];
  const [options, setOptions] = useState<RunOptions>({});
  const setQueue = useCallback((queue?: string) => setOptions((chosen) => ({ ...chosen, queue })), []);
  const change = (changed: RunOptions): void => setOptions({ ...options, ...changed });

  const frozen = useQuery({
    queryKey: ['preview', outbox, action, target, options.queue],
    queryFn: () => preview(outbox, action, target, options.queue),
    enabled: !needsQueue || options.queue !== undefined,
    // Asking again would change the selection under the operator's eyes.
    meta: { frozen: true },
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
  });
  const start = useMutation(
    api.runs.start.mutationOptions({
      onSuccess: onStarted,
      onError: (error) => hasExpired(error) && frozen.refetch(),
      meta: { inlineError: true },
    }),
  );
  const expired = hasExpired(start.error);
  const run = frozen.data;
  const { reason, reasonField } = useReason({ required: run?.needsReason });
  const count = run?.remaining ?? 0;
  const { queue: _, ...choices }: RunOptions = {
    canary: resends && count > CANARY_ABOVE ? CANARY : undefined,
    ...options,
  };

  return (
    <Confirm
      wide
      title={
        <span className="flex items-center gap-2">
          {label} messages
          <EnvironmentBadge environment={outboxes.find(({ name }) => name === outbox)?.environment} />
        </span>
      }
      description={effect}
      action={count > 0 ? `${label} ${plural(count, 'message')}` : label}
      danger={danger}
      disabled={count === 0}
      busy={start.isPending}
      error={frozen.error ?? (expired ? null : start.error)}
      onClose={onClose}
      onConfirm={() => run && start.mutate({ outbox, id: run.id, reason, ...choices })}
    >
      {'q' in target && (
        <p className="text-muted">
          All that match <Code>{target.q}</Code>
        </p>
      )}
      {needsQueue && <RedirectField onChange={setQueue} />}
      {resends && <ReplayFields options={options} onChange={change} />}
      {frozen.isFetching && <Loading rows={3} />}
      {expired && <Notice tone="warning">The preview had expired, so nothing was changed. Check this new one.</Notice>}
      {run && <Preview run={run} />}
      {count > 1 && (resends || ('q' in target && !danger)) && (
        <div className="grid gap-4 sm:grid-cols-3">
          {resends && (
            <>
              <CountField
                label="Canary"
                hint="Send this many, then wait for you."
                placeholder="None"
                value={choices.canary}
                onChange={(canary) => change({ canary })}
              />
              <CountField
                label="Stop after failures"
                hint="Pause when this many jobs fail."
                placeholder={String(DEFAULT_MAX_FAILURES)}
                value={options.maxFailures}
                onChange={(maxFailures) => change({ maxFailures })}
              />
            </>
          )}
          <CountField
            label="Rate limit"
            hint="Messages a second."
            placeholder="None"
            value={options.ratePerSecond}
            onChange={(ratePerSecond) => change({ ratePerSecond })}
          />
        </div>
      )}
      {reasonField}
    </Confirm>
  );
}
