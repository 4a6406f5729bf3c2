import { formatCompact, formatCount } from '@/lib/domain/format';
import type { Count } from '@/lib/domain/messages';

export function formatEstimate({ count, exact }: Count): string {
  return exact ? formatCount(count) : `~${formatCompact(count)}`;
}
