'use client';

import clsx from 'clsx';
import { ArrowRight, CircleAlert, CircleCheck, TriangleAlert } from 'lucide-react';
import { usePathname } from 'next/navigation';
import { Fragment, useState } from 'react';
import { Button, ButtonLink } from '@/components/ui/button';
import { CopyButton } from '@/components/ui/copy-button';
import { type Finding, findingId } from '@/lib/domain/findings';
import { plural } from '@/lib/domain/format';

const SHOWN_AT_FIRST = 3;

/** Each word is a box, because a browser would otherwise break a flag or a name at its hyphens. */
function Command({ text }: { text: string }) {
  return (
    <div className="col-span-2 flex items-start rounded-md bg-subtle">
      <code className="min-w-0 flex-1 whitespace-pre-wrap py-1.5 pl-2 font-mono text-xs/4">
        {[...text.split(' ').entries()].map(([place, word]) => (
          <Fragment key={place}>
            {place > 0 && ' '}
            <span className="inline-block">{word}</span>
          </Fragment>
        ))}
      </code>
      <CopyButton text={text} label="Copy the command" />
    </div>
  );
}

function FindingRow({ finding: { severity, message, evidence, next } }: { finding: Finding }) {
  const critical = severity === 'critical';
  const Icon = critical ? CircleAlert : TriangleAlert;
  const leadsElsewhere = usePathname() !== next.link.replace(/\?name=.*/, '');
  return (
    <li className={clsx('flex gap-3 px-4 py-3', critical && 'bg-danger-soft/60')}>
      <Icon
        role="img"
        aria-label={severity}
        className={clsx('mt-0.5 size-4 shrink-0', critical ? 'text-danger' : 'text-warning')}
      />
      <div className="wrap-anywhere grid min-w-0 flex-1 grid-cols-1 gap-x-8 gap-y-2 lg:grid-cols-[minmax(0,3fr)_minmax(0,2fr)]">
        <div>
          <p className="font-medium">{message}</p>
          {evidence.map((line) => (
            <p key={line} className="line-clamp-3 text-muted text-xs/5">
              {line}
            </p>
          ))}
        </div>
        <div className="grid grid-cols-[minmax(0,1fr)_auto] content-start items-baseline gap-y-1.5">
          <p>{next.text}</p>
          {leadsElsewhere && (
            <ButtonLink
              href={next.link}
              size="sm"
              className="ml-3"
              variant={critical ? 'primary' : 'secondary'}
              aria-label={`Open: ${message}`}
            >
              Open <ArrowRight />
            </ButtonLink>
          )}
          {next.command && <Command text={next.command} />}
        </div>
      </div>
    </li>
  );
}

/** Critical findings are never folded away, and neither are those about `queue`, which come next. */
export function Findings({ findings, queue }: { findings: Finding[]; queue?: string }) {
  const [expanded, setExpanded] = useState(false);
  if (findings.length === 0)
    return (
      <section aria-label="Findings" className="flex items-center gap-3 rounded-lg border px-4 py-3">
        <CircleCheck className="size-4 shrink-0 text-success" />
        <p className="font-medium">Nothing needs attention.</p>
      </section>
    );

  const pinned = findings.filter(({ severity, subject }) => severity === 'critical' || subject === queue);
  const ordered = [...new Set([...pinned, ...findings])];
  const shown = expanded ? ordered : ordered.slice(0, Math.max(SHOWN_AT_FIRST, pinned.length));
  const folded = findings.length - shown.length;
  return (
    <section aria-label="Findings" className="overflow-hidden rounded-lg border">
      <ul className="divide-y">
        {shown.map((finding) => (
          <FindingRow key={findingId(finding)} finding={finding} />
        ))}
      </ul>
      {(folded > 0 || expanded) && (
        <Button
          variant="ghost"
          size="sm"
          className="w-full rounded-none border-t"
          onClick={() => setExpanded(!expanded)}
        >
          {expanded ? 'Show fewer' : `Show ${plural(folded, 'more finding')}`}
        </Button>
      )}
    </section>
  );
}
