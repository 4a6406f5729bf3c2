import { Controller, Get, NotFoundException, Param, ParseIntPipe, Post } from '@nestjs/common';
import { cancel, emit, fromPostgres } from 'outdeck-sdk';
import { sql } from './connections';

const DAY_MS = 86_400_000;

@Controller('orders')
export class OrdersController {
  @Post()
  place(): Promise<{ id: number }> {
    return sql.begin(async (tx) => {
      const [{ id }] = await tx<[{ id: number }]>`INSERT INTO orders DEFAULT VALUES RETURNING id`;
      await emit(fromPostgres(tx), { topic: 'order-placed', payload: { id }, key: id });
      const sendAt = new Date(Date.now() + 30 * DAY_MS);
      await emit(fromPostgres(tx), { topic: 'payment-reminder', payload: { id }, idempotencyKey: id, sendAt });
      return { id };
    });
  }

  @Post(':id/payment')
  pay(@Param('id', ParseIntPipe) id: number): Promise<{ reminder: string }> {
    return sql.begin(async (tx) => {
      const { count } = await tx`UPDATE orders SET paid = true WHERE id = ${id} AND NOT paid`;
      if (count === 0) throw new NotFoundException('There is no such unpaid order.');
      await emit(fromPostgres(tx), { topic: 'order-paid', payload: { id }, key: id });
      return { reminder: await cancel(fromPostgres(tx), { topic: 'payment-reminder', idempotencyKey: id }) };
    });
  }

  @Get(':id')
  async show(@Param('id', ParseIntPipe) id: number): Promise<object> {
    const [order] = await sql`SELECT * FROM orders WHERE id = ${id}`;
    if (!order) throw new NotFoundException('There is no such order.');
    return order;
  }
}
