'use client';

import { Download } from 'lucide-react';
import { memo, useState } from 'react';
import { payloadUrl } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { buttonClass } from '@/components/ui/button';
import { CodeBlock } from '@/components/ui/code';
import { layOutJson } from '@/components/ui/json-layout';
import { Notice } from '@/components/ui/notice';
import { Section } from '@/components/ui/page';
import { Segmented } from '@/components/ui/segmented';
import { formatBytes } from '@/lib/domain/format';
import type { MessageDetail } from '@/lib/domain/message-detail';

/** Indented for reading. Its button copies the exact text. */
export const Json = memo(function Json({ text }: { text: string }) {
  return (
    <CodeBlock text={text}>
      <span className="text-muted">
        {layOutJson(text).map((piece) =>
          piece.kind === 'value' ? (
            <span key={piece.at} className="text-fg">
              {piece.lead + piece.text}
            </span>
          ) : (
            piece.lead + piece.text
          ),
        )}
      </span>
    </CodeBlock>
  );
});

const layouts = [
  { value: 'indented', label: 'Indented' },
  { value: 'exact', label: 'Exact' },
] as const;

export function Payload({ message: { id, payload, size } }: { message: MessageDetail }) {
  const [layout, setLayout] = useState<'indented' | 'exact'>('indented');
  const url = payloadUrl(useOutbox(), id);
  return (
    <Section
      title={
        <>
          Payload <span className="ml-1 font-normal text-muted">{formatBytes(size)}</span>
        </>
      }
      actions={
        <>
          <a href={url} download className={buttonClass({ variant: 'ghost', size: 'sm' })}>
            <Download /> Download
          </a>
          <Segmented aria-label="Layout" value={layout} onChange={setLayout} options={layouts} />
        </>
      }
    >
      {payload.truncated && <Notice>This is only its start. The download has all {formatBytes(size)}.</Notice>}
      {payload.masked && <Notice>Some values are masked. Only an admin sees them.</Notice>}
      {layout === 'exact' ? <CodeBlock text={payload.text} /> : <Json text={payload.text} />}
    </Section>
  );
}
