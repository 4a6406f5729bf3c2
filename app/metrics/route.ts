import { call } from '@orpc/server';
import { signedInHandler } from '@/lib/api/route-handler';
import { metrics, metricsContentType } from '@/lib/operations/health/metrics';

export const GET = signedInHandler(
  async (context) =>
    new Response(await call(metrics, undefined, { context }), { headers: { 'content-type': metricsContentType } }),
);
