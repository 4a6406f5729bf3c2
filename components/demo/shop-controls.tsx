'use client';

import { useMutation } from '@tanstack/react-query';
import type { FormEvent } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Input } from '@/components/ui/input';
import { Segmented } from '@/components/ui/segmented';
import { MAX_SEED_ORDERS } from '@/lib/domain/demo';
import { plural } from '@/lib/domain/format';

const rates = [0, 1, 10, 50].map((rate) => ({ value: String(rate), label: rate ? `${rate}/s` : 'Off' }));

export function ShopControls({ ordersPerSecond }: { ordersPerSecond: number }) {
  const outbox = useOutbox();
  const traffic = useMutation(api.demo.setTraffic.mutationOptions());
  const seed = useMutation(
    api.demo.seed.mutationOptions({ onSuccess: ({ placed }) => toast.success(`Placed ${plural(placed, 'order')}`) }),
  );

  function submit(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault();
    seed.mutate({ outbox, orders: Number(new FormData(event.currentTarget).get('orders')) });
  }

  return (
    <div className="flex flex-wrap items-center justify-between gap-x-6 gap-y-2">
      <div className="flex items-center gap-2">
        <span className="text-muted">Steady traffic</span>
        <Segmented
          aria-label="Steady traffic, in orders a second"
          options={rates}
          value={String(ordersPerSecond)}
          onChange={(rate) => traffic.mutate({ outbox, ordersPerSecond: Number(rate) })}
        />
      </div>
      <form onSubmit={submit} className="flex gap-2">
        <div className="w-22">
          <Input
            name="orders"
            aria-label="Orders to seed"
            type="number"
            required
            min={1}
            max={MAX_SEED_ORDERS}
            defaultValue={100}
          />
        </div>
        <Button type="submit" busy={seed.isPending}>
          Seed orders
        </Button>
      </form>
    </div>
  );
}
