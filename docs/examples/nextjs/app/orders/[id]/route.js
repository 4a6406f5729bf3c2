import { sql } from '../../../lib/connections';

export async function GET(_request, { params }) {
  const [order] = await sql`SELECT * FROM orders WHERE id::text = ${(await params).id}`;
  return Response.json(order ?? { message: 'There is no such order.' }, { status: order ? 200 : 404 });
}
