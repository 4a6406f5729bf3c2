'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import { structuredPatch } from 'diff';
import { useDeferredValue, useMemo, useState } from 'react';
import { toast } from 'sonner';
import { api, payloadUrl } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Confirm } from '@/components/ui/confirm';
import { Dialog } from '@/components/ui/dialog';
import { Field } from '@/components/ui/field';
import { Textarea } from '@/components/ui/input';
import { indentJson } from '@/components/ui/json-layout';
import { Notice } from '@/components/ui/notice';
import { useReason } from '@/components/ui/reason';
import { Loaded } from '@/components/ui/states';
import { describeError } from '@/lib/domain/errors';
import { plural } from '@/lib/domain/format';
import type { MessageDetail } from '@/lib/domain/message-detail';

const MAX_CHANGED_LINES = 400;
const MAX_LINE_LENGTH = 2_000;

function DiffLine({ line }: { line: string }) {
  const text = line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line;
  if (line.startsWith('+')) return <ins className="block bg-success-soft px-3 text-success no-underline">{text}</ins>;
  if (line.startsWith('-')) return <del className="block bg-danger-soft px-3 text-danger no-underline">{text}</del>;
  return <span className="block px-3 text-muted">{text}</span>;
}

/** Both sides are indented alike first, so that a change to one value of a one-line payload is one line. */
function PayloadDiff({ before, after }: { before: string; after: string }) {
  const hunks = useMemo(() => {
    const options = { context: 2, maxEditLength: MAX_CHANGED_LINES };
    return structuredPatch('', '', `${indentJson(before)}\n`, `${indentJson(after)}\n`, '', '', options)?.hunks;
  }, [before, after]);
  if (!hunks) return <Notice>More than {MAX_CHANGED_LINES} lines differ, too many to show.</Notice>;
  if (hunks.length === 0) return <Notice>Only spaces and line ends differ.</Notice>;
  return (
    <figure
      aria-label="Changes"
      className="wrap-anywhere divide-y whitespace-pre-wrap rounded-lg border font-mono text-xs/5"
    >
      {hunks.map(({ oldStart, lines }) => (
        <div key={oldStart} className="py-2">
          {[...lines.entries()].map(([number, line]) => (
            <DiffLine key={number} line={line} />
          ))}
        </div>
      ))}
    </figure>
  );
}

interface EditProps {
  message: MessageDetail;
  onClose(): void;
}

function jsonProblem(text: string): string | undefined {
  try {
    JSON.parse(text);
  } catch (error) {
    return `This is not valid JSON: ${describeError(error)}`;
  }
}

function Editor({ message: { id, delivery }, original, onClose }: EditProps & { original: string }) {
  const outbox = useOutbox();
  const [payload, setPayload] = useState(original);
  const { reason, reasonField } = useReason();
  const settled = useDeferredValue(payload);
  const problem = useMemo(() => jsonProblem(settled), [settled]);
  // Any other payload will do to learn what else an edit would send.
  const behind = useQuery(
    api.messages.edit.queryOptions({
      input: { outbox, id, payload: original === '0' ? '1' : '0', dryRun: true },
      meta: { frozen: true },
      gcTime: 0,
      select: ({ released }) => released > 0 && `${plural(released, 'message')} blocked behind it will be sent too.`,
    }),
  );
  const edit = useMutation(
    api.messages.edit.mutationOptions({
      meta: { inlineError: true },
      onSuccess({ edited, summary }) {
        (edited ? toast.success : toast.warning)(summary);
        onClose();
      },
    }),
  );

  return (
    <Confirm
      wide
      keepOnOutsideClick
      title={`Edit message ${id}`}
      description="It is sent exactly as you write it. Its history keeps the original."
      action="Save and retry"
      disabled={problem !== undefined || payload === original}
      busy={edit.isPending}
      error={edit.error}
      onClose={onClose}
      onConfirm={() => edit.mutate({ outbox, id, delivery, payload, reason })}
    >
      <div className="relative">
        <Field label="Payload" error={problem}>
          <Textarea
            rows={10}
            spellCheck={false}
            className="font-mono text-xs/5"
            value={payload}
            onValueChange={setPayload}
          />
        </Field>
        <Button
          variant="ghost"
          size="sm"
          className="absolute -top-1.5 right-0"
          disabled={problem !== undefined}
          onClick={() => setPayload(indentJson(payload))}
        >
          Indent
        </Button>
      </div>
      {problem === undefined && settled !== original && <PayloadDiff before={original} after={settled} />}
      {behind.data && <Notice>{behind.data}</Notice>}
      {reasonField}
    </Confirm>
  );
}

/** Give it the message as it was when the edit began, so that someone else's change is noticed. */
export function EditDialog({ message, onClose }: EditProps) {
  const url = payloadUrl(useOutbox(), message.id);
  const whole = useQuery({
    queryKey: [url, message.delivery],
    async queryFn() {
      const response = await fetch(url);
      if (!response.ok) throw new Error((await response.json()).message);
      return response.text();
    },
    initialData: message.payload.truncated ? undefined : message.payload.text,
    meta: { frozen: true },
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
  });
  if (whole.data !== undefined) return <Editor message={message} original={whole.data} onClose={onClose} />;
  return (
    <Dialog wide title={`Edit message ${message.id}`} onClose={onClose}>
      <Loaded query={whole}>{() => null}</Loaded>
    </Dialog>
  );
}
