import { memo } from 'react';
import { CodeBlock } from '@/components/ui/code';
import { layOutJson } from './json-layout';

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
