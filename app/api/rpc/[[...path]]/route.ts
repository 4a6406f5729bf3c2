import { serveRpc } from '@/lib/api/mounts';
import { routeHandler } from '@/lib/api/route-handler';

const handler = routeHandler(serveRpc);

export { handler as GET, handler as POST, handler as PUT, handler as PATCH, handler as DELETE };
