import { structuredPatch } from 'diff';
import { useMemo } from 'react';
import { indentJson } from '@/components/story/json-layout';
import { Notice } from '@/components/ui/notice';

const MAX_CHANGED_LINES = 400;
const MAX_LINE_LENGTH = 2_000;

function DiffLine({ line }: { line: string }) {
  const text = line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line;
  if (line.startsWith('+')) return <ins className="block bg-success-soft px-3 text-success no-underline">{text}</ins>;
  if (line.startsWith('-')) return <del className="block bg-danger-soft px-3 text-danger no-underline">{text}</del>;
  return <span className="block px-3 text-muted">{text}</span>;
}

/** Both sides are indented alike first, so that a change to one value of a one-line payload is one line. */
export function PayloadDiff({ before, after }: { before: string; after: string }) {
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
