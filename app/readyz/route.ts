import { routeHandler } from '@/lib/api/route-handler';
import { webReadiness } from '@/lib/operations/health/fleet';

export const GET = routeHandler(async ({ fleet }) => {
  const readiness = await webReadiness(fleet);
  return Response.json(readiness, { status: readiness.ready ? 200 : 503 });
});
