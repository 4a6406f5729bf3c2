import { noSuchPath } from '@/lib/api/errors';
import { routeHandler } from '@/lib/api/route-handler';

const handler = routeHandler(() => Promise.reject(noSuchPath()));

export { handler as GET, handler as POST, handler as PUT, handler as PATCH, handler as DELETE };
