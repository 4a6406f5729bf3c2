'use client';

import { useMutation } from '@tanstack/react-query';
import Link from 'next/link';
import { useState } from 'react';
import { Preview } from '@/components/actions/preview';
import { api, client } from '@/components/api/client';
import { RunProgress } from '@/components/runs/run-progress';
import { useSession } from '@/components/shell/session';
import { EnvironmentBadge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Confirm } from '@/components/ui/confirm';
import { Dialog, DialogFooter } from '@/components/ui/dialog';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Section } from '@/components/ui/page';
import { useReason } from '@/components/ui/reason';
import { plural } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import type { Run } from '@/lib/domain/runs';

function Receipt({ outbox, run, onClose }: { outbox: string; run: Run; onClose(): void }) {
  const description = (
    <>
      You can close this at any time. The receipt stays as{' '}
      <Link className="link" href={outboxPath(outbox, 'runs', { run: run.id })}>
        run {run.id}
      </Link>
      .
    </>
  );
  return (
    <Dialog wide title="Erasure" description={description} onClose={onClose}>
      <RunProgress outbox={outbox} run={run} />
      <DialogFooter>
        <Button onClick={onClose}>Done</Button>
      </DialogFooter>
    </Dialog>
  );
}

function EraseDialog({ onClose }: { onClose(): void }) {
  const { outbox, outboxes } = useSession();
  const [q, setQ] = useState('');
  const { reason, reasonField } = useReason();
  const preview = useMutation(api.messages.erase.mutationOptions({ meta: { inlineError: true } }));
  const start = useMutation(api.runs.start.mutationOptions({ meta: { inlineError: true } }));
  if (start.data) return <Receipt outbox={outbox} run={start.data} onClose={onClose} />;

  const run = preview.data;
  /** A preview holds the query's values. If this fails, it expires within the hour. */
  function dropPreview(): void {
    if (run && !start.isPending) client.runs.cancel({ outbox, id: run.id }).catch(() => {});
    preview.reset();
    start.reset();
  }
  const erase = run?.remaining ? `Erase ${plural(run.remaining, 'message')}` : 'Erase the traces';
  return (
    <Confirm
      wide
      title={
        <span className="flex items-center gap-2">
          Erase events
          <EnvironmentBadge environment={outboxes.find(({ name }) => name === outbox)?.environment} />
        </span>
      }
      description="Each event goes for good, from all queues, with its replays, errors and jobs."
      action={run ? erase : 'Preview'}
      danger={run !== undefined}
      secondStep={run !== undefined}
      busy={preview.isPending || start.isPending}
      error={preview.error ?? start.error}
      onClose={() => {
        dropPreview();
        onClose();
      }}
      onConfirm={() =>
        run ? start.mutate({ outbox, id: run.id, reason }) : preview.mutate({ outbox, q, dryRun: true })
      }
    >
      <Field label="Query" hint="As in the search. payload:ada@example.com looks in every field of the payload.">
        <Input
          required
          autoComplete="off"
          spellCheck={false}
          className="font-mono"
          placeholder="payload.email:ada@example.com"
          value={q}
          onChange={(event) => {
            setQ(event.target.value);
            dropPreview();
          }}
        />
      </Field>
      {reasonField}
      {run && <Preview run={run} />}
    </Confirm>
  );
}

export function Erase() {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <Section
      title="Erase"
      description="For a request to delete someone's data: removes every trace of their events."
      actions={<Button onClick={() => setIsOpen(true)}>Erase events</Button>}
    >
      {isOpen && <EraseDialog onClose={() => setIsOpen(false)} />}
    </Section>
  );
}
