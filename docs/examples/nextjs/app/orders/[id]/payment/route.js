import { cancel, emit, fromPostgres } from 'outdeck-sdk';
import { sql } from '../../../../lib/connections';

export function POST(_request, { params }) {
  return sql.begin(async (tx) => {
    const [order] =
      await tx`UPDATE orders SET paid = true WHERE id::text = ${(await params).id} AND NOT paid RETURNING id`;
    if (!order) return Response.json({ message: 'There is no such unpaid order.' }, { status: 404 });
    await emit(fromPostgres(tx), { topic: 'order-paid', payload: order, key: order.id });
    const reminder = await cancel(fromPostgres(tx), { topic: 'payment-reminder', idempotencyKey: order.id });
    return Response.json({ reminder });
  });
}
