'use client';

import { useMutation } from '@tanstack/react-query';
import { Plus } from 'lucide-react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useCan, useSession } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { plural } from '@/lib/domain/format';

const ORDERS = 25;

export function AddOrders() {
  const { demo, outbox } = useSession();
  const canOperate = useCan('operator');
  const seed = useMutation(
    api.demo.seed.mutationOptions({
      onSuccess: ({ placed }) => toast.success(`Placed ${plural(placed, 'demo order')}.`),
    }),
  );
  if (!demo || !canOperate) return null;
  return (
    <Button busy={seed.isPending} onClick={() => seed.mutate({ outbox, orders: ORDERS })}>
      <Plus /> Add demo orders
    </Button>
  );
}
