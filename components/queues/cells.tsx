import clsx from 'clsx';
import Link from 'next/link';
import { Td } from '@/components/ui/table';
import { formatEstimate } from '@/lib/domain/counts';
import type { Finish } from '@/lib/domain/finish';
import { formatDuration } from '@/lib/domain/format';
import type { Figures } from '@/lib/domain/health';
import type { Count } from '@/lib/domain/messages';

interface CountCellProps {
  /** Null where it cannot be known. */
  count: Count | number | null | undefined;
  trouble?: boolean;
  href?: string;
  className?: string;
}

export function CountCell({ count: given, trouble, href, className }: CountCellProps) {
  const figure = typeof given === 'number' ? { count: given, exact: true } : given;
  const count = figure?.count;
  const text = figure ? formatEstimate(figure) : '–';
  return (
    <Td
      numeric
      muted={!count && !trouble}
      title={figure ? (figure.exact ? undefined : 'From a sample') : 'Unknown'}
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

interface OldestJobCellProps {
  finish: Finish | undefined;
  isLate: boolean;
  className?: string;
}

export function OldestJobCell({ finish, isLate, className }: OldestJobCellProps) {
  const seconds = finish?.consumerLagSeconds ?? null;
  return (
    <Td
      numeric
      muted={!seconds}
      title={finish?.unknown.consumerLagSeconds}
      className={clsx(isLate && 'font-medium text-danger', className)}
    >
      {seconds === null ? (finish ? 'Unknown' : '–') : formatDuration(seconds * 1_000)}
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
