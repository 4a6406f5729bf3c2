import { serveSignIn } from '@/lib/api/mounts';
import { routeHandler } from '@/lib/api/route-handler';

const handler = routeHandler(serveSignIn);

export { handler as GET, handler as POST, handler as PUT, handler as PATCH, handler as DELETE };
