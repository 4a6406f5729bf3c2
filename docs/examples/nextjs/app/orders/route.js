import { emit, fromPostgres } from 'outdeck-sdk';
import { sql } from '../../lib/connections';

const DAY_MS = 86_400_000;

export function POST() {
  return sql.begin(async (tx) => {
    const [{ id }] = await tx`INSERT INTO orders DEFAULT VALUES RETURNING id`;
    await emit(fromPostgres(tx), { topic: 'order-placed', payload: { id }, key: id });
    const sendAt = new Date(Date.now() + 30 * DAY_MS);
    await emit(fromPostgres(tx), { topic: 'payment-reminder', payload: { id }, idempotencyKey: id, sendAt });
    return Response.json({ id }, { status: 201 });
  });
}
