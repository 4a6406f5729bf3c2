import { attachments } from './attachments';
import { audit } from './audit';
import { demo } from './demo';
import { health } from './health';
import { messageActions } from './messages/actions';
import { messageReads } from './messages/reads';
import { people } from './people';
import { queues } from './queues';
import { relay } from './relay';
import { reset } from './reset';
import { retention } from './retention';
import { routes } from './routes';
import { runs } from './runs';
import { settings } from './settings';
import { subscriptions } from './subscriptions';
import { tokens } from './tokens';

/** Every operation that the console and the HTTP API can call. */
export const router = {
  attachments,
  audit,
  demo,
  health,
  messages: { ...messageReads, ...messageActions },
  people,
  queues,
  relay,
  reset,
  retention,
  routes,
  runs,
  settings,
  subscriptions,
  tokens,
};

export type Router = typeof router;
