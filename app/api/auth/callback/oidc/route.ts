import { routeHandler } from '@/lib/api/route-handler';
import { finishSingleSignOn } from '@/lib/auth/sign-in';

export const GET = routeHandler(finishSingleSignOn);
