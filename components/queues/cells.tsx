import clsx from 'clsx';
import Link from 'next/link';
import { Td } from '@/components/ui/table';
import { formatCompact, formatCount, formatDuration } from '@/lib/domain/format';
import type { Figures } from '@/lib/domain/health';

interface CountCellProps {
  /** Null where it cannot be known. */
  count: number | null | undefined;
  estimated?: boolean;
  trouble?: boolean;
  href?: string;
  className?: string;
}

export function CountCell({ count, estimated, trouble, href, className }: CountCellProps) {
  const text = count == null ? '–' : estimated ? `~${formatCompact(count)}` : formatCount(count);
  return (
    <Td
      numeric
      muted={!count && !trouble}
      title={count == null ? 'Unknown' : estimated ? 'Estimated' : undefined}
      className={clsx(trouble && 'font-medium text-danger', className)}
    >
      {href && count ? (
        <Link href={href} className="hover:underline">
          {text}
        </Link>
      ) : (
        text
      )}
    </Td>
  );
}

export function LagCell({ figures, className }: { figures: Figures | undefined; className?: string }) {
  return (
    <Td
      numeric
      muted={!figures?.lagSeconds}
      className={clsx(figures?.causes.overdue && 'font-medium text-danger', className)}
    >
      {figures ? formatDuration(figures.lagSeconds * 1_000) : '–'}
    </Td>
  );
}
