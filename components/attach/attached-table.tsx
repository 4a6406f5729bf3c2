'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Badge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Checkbox } from '@/components/ui/checkbox';
import { Confirm } from '@/components/ui/confirm';
import { Notice } from '@/components/ui/notice';
import { Section } from '@/components/ui/page';
import { useReason } from '@/components/ui/reason';
import { Time } from '@/components/ui/time';
import { describeMapping } from '@/lib/domain/attach/mapping';
import { RELAY_RUNS_AGAIN } from '@/lib/domain/attach/switching';
import { type AttachmentView, describeDetached } from '@/lib/domain/attach/views';
import { plural } from '@/lib/domain/format';
import { FigureStats } from './figure-stats';

function DetachDialog({ attachment, onClose }: { attachment: AttachmentView; onClose(): void }) {
  const input = { outbox: useOutbox(), table: attachment.table };
  const [{ mode, mapping, version }] = useState(attachment);
  const observing = mode === 'observing';
  const [relayRuns, setRelayRuns] = useState(false);
  const needsRelay = mode === 'relaying' && !mapping.marker;
  const isReady = relayRuns || !needsRelay;
  const plan = useQuery(api.attachments.detach.queryOptions({ input: { ...input, dryRun: true }, retry: false }));
  const { reason, reasonField } = useReason();
  const detach = useMutation(
    api.attachments.detach.mutationOptions({
      meta: { inlineError: true },
      onSuccess: (done) => {
        toast.success(`Detached ${done.table}`, {
          description: observing ? undefined : describeDetached(done, 'done'),
        });
        onClose();
      },
    }),
  );
  return (
    <Confirm
      title={observing ? `Stop observing ${attachment.table}?` : `Detach ${attachment.table}?`}
      action={observing ? 'Stop observing' : 'Detach table'}
      danger={!observing}
      disabled={!isReady}
      busy={detach.isPending}
      error={detach.error}
      onConfirm={() =>
        isReady && detach.mutate({ ...input, reason, version: attachment.mode === 'detaching' ? undefined : version })
      }
      onClose={onClose}
    >
      {observing ? (
        <p className="text-muted">The table and its relay are not touched.</p>
      ) : (
        <>
          <p className="text-muted">
            {mapping.marker
              ? 'Outdeck stops taking its rows. Start the old relay again once this is done.'
              : 'Outdeck removes its trigger. Nothing in the table says where Outdeck got to, so start the old relay first and detach afterwards.'}
          </p>
          <p>{plan.data ? describeDetached(plan.data, 'planned') : 'Counting undelivered rows…'}</p>
          {needsRelay && <Checkbox checked={relayRuns} onCheckedChange={setRelayRuns} label={RELAY_RUNS_AGAIN} />}
        </>
      )}
      {reasonField}
    </Confirm>
  );
}

const badges = {
  observing: <Badge tone="accent">Observing</Badge>,
  relaying: <Badge tone="success">Relaying</Badge>,
  detaching: <Badge tone="warning">Detaching</Badge>,
};

export function AttachedTable({ attachment, onEdit }: { attachment: AttachmentView; onEdit(): void }) {
  const { table, mode, mapping, figures, problems, handedOver } = attachment;
  const isAdmin = useCan('admin');
  const [detaching, setDetaching] = useState(false);
  const observing = mode === 'observing';
  return (
    <Section
      title={
        <span className="flex flex-wrap items-center gap-2">
          <span className="wrap-anywhere font-mono">{table}</span>
          {badges[mode]}
        </span>
      }
      description={
        <>
          {observing ? 'Read only: its own relay does the sending.' : `${plural(handedOver, 'row')} handed over.`} Set
          by {attachment.attachedBy} <Time value={attachment.attachedAt} relative />.
        </>
      }
      actions={
        isAdmin && (
          <>
            {mode !== 'detaching' && (
              <Button onClick={onEdit}>{observing ? 'Review and cut over' : 'Change mapping'}</Button>
            )}
            <Button onClick={() => setDetaching(true)}>{observing ? 'Stop observing' : 'Detach'}</Button>
          </>
        )
      }
    >
      {problems.length > 0 && <Notice tone="danger">{problems.join(' ')}</Notice>}
      {figures && (mapping.marker || !observing) && (
        <FigureStats figures={figures} sentNote={observing ? 'marked by its own relay' : 'marked, or handed over'} />
      )}
      {!figures && problems.length === 0 && (
        <Notice tone="warning">Counting its rows took too long. An index on the unsent rows fixes that.</Notice>
      )}
      <dl className="flex flex-wrap gap-x-5 gap-y-1 text-xs">
        {describeMapping(mapping)
          .filter(([, source]) => source !== 'none')
          .map(([part, source]) => (
            <div key={part} className="flex min-w-0 gap-1.5">
              <dt className="shrink-0 text-muted">{part}</dt>
              <dd className="wrap-anywhere font-mono">{source}</dd>
            </div>
          ))}
      </dl>
      {detaching && <DetachDialog attachment={attachment} onClose={() => setDetaching(false)} />}
    </Section>
  );
}
