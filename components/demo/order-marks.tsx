import { Badge, type Tone } from '@/components/ui/badge';
import type { ShopOrder } from '@/lib/domain/demo';

const statusTones: Record<ShopOrder['status'], Tone> = {
  PROCESSING: 'accent',
  PLACED: 'neutral',
  CANCELLED: 'warning',
};

export function OrderStatus({ status }: Pick<ShopOrder, 'status'>) {
  return <Badge tone={statusTones[status]}>{status}</Badge>;
}

const euros = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'EUR' });

export function formatCents(cents: number): string {
  return euros.format(cents / 100);
}

export const parcelWords: Record<ShopOrder['parcels'][number], string> = {
  PACKED: 'Packed',
  SHIPPED: 'Shipped',
  KEPT: 'Kept back',
};

/** Each effect is listed, so one that happened twice would show twice. */
export function Effects({ of, none = '–' }: { of: string[]; none?: string }) {
  return of.length > 0 ? of.join(', ') : <span className="text-muted">{none}</span>;
}
