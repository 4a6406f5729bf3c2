import { routeHandler } from '@/lib/api/route-handler';

export const GET = routeHandler(async () => Response.json({ alive: true }));
