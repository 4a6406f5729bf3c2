'use client';

import { keepPreviousData, useMutation, useQuery } from '@tanstack/react-query';
import { useRef, useState } from 'react';
import { toast } from 'sonner';
import { api, errorMessage } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Notice } from '@/components/ui/notice';
import { Page } from '@/components/ui/page';
import { Loaded, Loading } from '@/components/ui/states';
import { type ChoiceName, type Choices, mergeChoices } from '@/lib/domain/attach/choices';
import type { AttachmentView } from '@/lib/domain/attach/views';
import { CutOverDialog } from './cut-over-dialog';
import { inFormWords } from './labels';
import { MappingForm } from './mapping-form';
import { Outcome } from './outcome';

const REFRESH_MS = 5_000;

interface MappingEditorProps {
  table: string;
  attachment: AttachmentView | undefined;
  onLeave(): void;
}

export function MappingEditor({ table, attachment, onLeave }: MappingEditorProps) {
  const [choices, setChoices] = useState<Choices>(attachment?.choices ?? {});
  // The form saves all of its choices, so it must not save over what someone else has changed since it opened.
  const [version] = useState(attachment?.version ?? null);
  const [confirming, setConfirming] = useState(false);
  const form = useRef<HTMLFormElement>(null);
  const input = { outbox: useOutbox(), table, reset: true, choices };
  // The columns come from a preview without choices, so that a bad choice leaves the form there to fix it.
  const plain = useQuery(api.attachments.preview.queryOptions({ input: { ...input, choices: {} }, retry: false }));
  const query = useQuery(
    api.attachments.preview.queryOptions({
      input,
      placeholderData: keepPreviousData,
      refetchInterval: REFRESH_MS,
      retry: false,
    }),
  );
  const observe = useMutation(
    api.attachments.observe.mutationOptions({
      onSuccess: ({ mode }) => {
        if (!mode)
          return void toast.warning('This database role cannot record anything. Keep this page open to watch.');
        toast.success(`Observing ${table}`);
        onLeave();
      },
    }),
  );
  const choose = (name: ChoiceName, value: unknown): void =>
    setChoices(({ [name]: _, ...others }) => mergeChoices(others, { [name]: value }));

  const preview = query.error ? undefined : query.data;
  const relaying = plain.data?.mode === 'relaying';
  const ready = preview?.mapping && preview.questions.length === 0 && preview.obstacles.length === 0;
  return (
    <Page
      title={<span className="wrap-anywhere">Attach {plain.data?.table ?? table}</span>}
      description={`Check how its rows are read. Nothing changes until you ${relaying ? 'confirm' : 'observe or cut over'}.`}
      actions={
        <>
          <Button variant="ghost" onClick={onLeave}>
            Cancel
          </Button>
          {!relaying && (
            <Button
              disabled={!preview?.mapping}
              busy={observe.isPending}
              onClick={() => form.current?.reportValidity() && observe.mutate({ ...input, version })}
            >
              Observe
            </Button>
          )}
          <Button
            variant="primary"
            disabled={!ready}
            onClick={() => setConfirming(form.current?.reportValidity() ?? false)}
          >
            {relaying ? 'Change mapping…' : 'Cut over…'}
          </Button>
        </>
      }
    >
      <Loaded query={plain}>
        {({ columns }) => (
          <div className="grid items-start gap-6 xl:grid-cols-[24rem_minmax(0,1fr)]">
            <form ref={form} aria-label="Mapping" className="min-w-0" onSubmit={(event) => event.preventDefault()}>
              <MappingForm
                columns={columns}
                mapping={preview?.mapping ?? null}
                relaying={relaying}
                questions={preview?.questions ?? []}
                choices={choices}
                onChoose={choose}
              />
            </form>
            <div className="flex min-w-0 flex-col gap-6">
              {query.error && <Notice tone="danger">{inFormWords(errorMessage(query.error))}</Notice>}
              {preview ? <Outcome preview={preview} /> : !query.error && <Loading />}
            </div>
          </div>
        )}
      </Loaded>
      {confirming && preview?.mapping && (
        <CutOverDialog
          input={{ ...input, version }}
          preview={preview}
          isStale={query.isPlaceholderData}
          onDone={onLeave}
          onClose={() => setConfirming(false)}
        />
      )}
    </Page>
  );
}
