import { openApiDocument } from '@/lib/api/openapi';
import { signedInHandler } from '@/lib/api/route-handler';

export const GET = signedInHandler(async () => Response.json(await openApiDocument()));
