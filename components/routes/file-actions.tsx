'use client';

import { useMutation } from '@tanstack/react-query';
import clsx from 'clsx';
import { Download, FileUp } from 'lucide-react';
import { useRef, useState } from 'react';
import { toast } from 'sonner';
import { api, errorMessage } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Badge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Checkbox } from '@/components/ui/checkbox';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Textarea } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';
import { useReason } from '@/components/ui/reason';
import { plural } from '@/lib/domain/format';
import { type Change, countChanges, diffLines, titleOf } from '@/lib/domain/subscriptions/changes';
import { decodeText } from '@/lib/domain/text';
import { type Choice, KeepOrReplace } from './keep-or-replace';

const EXAMPLE = 'routes:\n  order-*:\n    queues: [shipping, email]\nqueues:\n  shipping:\n    ordered: true';
const actions = {
  add: <Badge tone="success">Add</Badge>,
  change: <Badge tone="accent">Change</Badge>,
  remove: <Badge tone="danger">Remove</Badge>,
};

function Diff({ changes }: { changes: Change[] }) {
  return (
    <ul aria-label="Changes" className="divide-y rounded-lg border">
      {changes.map((change) => (
        <li key={titleOf(change)} className="grid gap-x-4 gap-y-1 px-3 py-2 sm:grid-cols-2">
          <div className="flex items-start gap-2">
            <span className="flex w-14 shrink-0">{actions[change.action]}</span>
            <span className="wrap-anywhere min-w-0 first-letter:uppercase">
              {titleOf({ ...change, name: null })} <span className="font-mono text-xs">{change.name}</span>
            </span>
          </div>
          <div className="min-w-0 font-mono text-xs/5">
            {diffLines(change).map(({ sign, text }) => (
              <div key={sign + text} className={clsx('flex gap-2', sign === '+' ? 'text-success' : 'text-danger')}>
                <span>{sign}</span> <span className="wrap-anywhere min-w-0">{text}</span>
              </div>
            ))}
          </div>
        </li>
      ))}
    </ul>
  );
}

/** The field has no line numbers, so the line that a mistake names is selected and scrolled to. */
function selectLine(editor: HTMLTextAreaElement | null, line: number | undefined): void {
  if (!editor || !line) return;
  const lines = editor.value.split('\n');
  const end = lines.slice(0, line).join('\n').length;
  editor.focus();
  editor.setSelectionRange(end - (lines[line - 1]?.trimStart().length ?? 0), end);
  editor.scrollTop = (line - 3) * Number.parseFloat(getComputedStyle(editor).lineHeight);
}

function ApplyDialog({ onClose }: { onClose(): void }) {
  const outbox = useOutbox();
  const picker = useRef<HTMLInputElement>(null);
  const editor = useRef<HTMLTextAreaElement>(null);
  const [form, setForm] = useState({ file: '', prune: false });
  const { reason, reasonField } = useReason();
  const preview = useMutation(
    api.subscriptions.apply.mutationOptions({
      meta: { inlineError: true },
      onError: (error) => selectLine(editor.current, Object(error).data?.line),
    }),
  );
  const apply = useMutation(
    api.subscriptions.apply.mutationOptions({
      meta: { inlineError: true },
      onSuccess({ applied, changes }) {
        toast.success(applied ? `${plural(changes.length, 'change')} applied.` : 'Nothing was left to change.');
        onClose();
      },
      onError: () => preview.reset(),
    }),
  );
  const edit = (change: Partial<typeof form>): void => {
    setForm((before) => ({ ...before, ...change }));
    preview.reset();
    apply.reset();
  };
  const look = (choice: Choice = {}): void => {
    apply.reset();
    preview.mutate({ outbox, ...form, ...choice, dryRun: true });
  };
  const plan = preview.data;
  const isReady = plan !== undefined && plan.changes.length > 0;
  const error = preview.error ?? apply.error;
  return (
    <Confirm
      wide
      title="Apply a file"
      description="It sets routes, queue settings, limits, retention and config, all at once or not at all."
      action={isReady ? `Apply ${plural(plan.changes.length, 'change')}` : 'Show changes'}
      secondStep={isReady}
      danger={isReady && plan.changes.some(({ action }) => action === 'remove')}
      busy={preview.isPending || apply.isPending}
      disabled={form.file.trim() === '' || Boolean(plan?.question)}
      keepOnOutsideClick={form.file !== ''}
      onClose={onClose}
      onConfirm={() =>
        isReady
          ? apply.mutate({ ...preview.variables, outbox, ...form, dryRun: false, seen: plan.seen, reason })
          : look()
      }
    >
      <div className="relative">
        <Field label="YAML" className="gap-2.5">
          <Textarea
            ref={editor}
            rows={isReady ? 4 : 12}
            className="whitespace-pre font-mono text-xs/5"
            placeholder={EXAMPLE}
            spellCheck={false}
            value={form.file}
            onChange={(event) => edit({ file: event.target.value })}
          />
        </Field>
        <Button size="sm" variant="ghost" className="absolute -top-1 right-0" onClick={() => picker.current?.click()}>
          <FileUp /> Choose a file
        </Button>
        <input
          ref={picker}
          hidden
          type="file"
          accept=".yaml,.yml,.json"
          onChange={async ({ target }) => {
            const bytes = await target.files?.[0]?.arrayBuffer();
            if (bytes) edit({ file: decodeText(new Uint8Array(bytes)) });
            target.value = '';
          }}
        />
      </div>
      <Checkbox
        label="Prune: delete what the file does not name, or return it to its default"
        checked={form.prune}
        onCheckedChange={(prune) => edit({ prune })}
      />
      {plan?.changes.length === 0 && <Notice scrollTo>Nothing to change. The outbox is as the file says.</Notice>}
      {isReady && (
        <>
          <div className="flex flex-col gap-1.5">
            <h3 className="font-medium">{countChanges(plan.changes)}</h3>
            <Diff changes={plan.changes} />
          </div>
          {plan.warnings.map((warning) => (
            <Notice key={warning} tone="warning">
              {warning}
            </Notice>
          ))}
          {plan.question ? <KeepOrReplace question={plan.question} onChoose={look} /> : reasonField}
        </>
      )}
      {error && (
        <Notice scrollTo tone="danger" className="whitespace-pre-line">
          {errorMessage(error)}
        </Notice>
      )}
    </Confirm>
  );
}

function saveAs(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: 'application/yaml' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** The buttons for `outdeck dump` and `outdeck apply`. */
export function FileActions() {
  const outbox = useOutbox();
  const mayApply = useCan('admin');
  const [isApplying, setIsApplying] = useState(false);
  const dump = useMutation(
    api.subscriptions.dump.mutationOptions({ onSuccess: ({ file }) => saveAs('outdeck.yaml', file) }),
  );
  return (
    <>
      <Button variant="ghost" busy={dump.isPending} onClick={() => dump.mutate({ outbox })}>
        <Download /> Download
      </Button>
      {mayApply && (
        <Button onClick={() => setIsApplying(true)}>
          <FileUp /> Apply a file
        </Button>
      )}
      {isApplying && <ApplyDialog onClose={() => setIsApplying(false)} />}
    </>
  );
}
