import type { Fleet } from '@/lib/operations/outbox';
import { openFleet } from './fleet';
import { type Environment, readSettings } from './settings/read';
import { type WebSettings, webSettings } from './settings/web';

export interface WebRuntime {
  fleet: Fleet;
  settings: WebSettings;
}

// Next.js loads a module once per bundle. The process has one runtime, and so one pool per database.
const shared = globalThis as { outdeckWebRuntime?: WebRuntime };

/** Opens the runtime that this process's pages and route handlers will use. */
export function openWebRuntime(environment: Environment): WebRuntime {
  shared.outdeckWebRuntime = { fleet: openFleet(environment), settings: readSettings(webSettings, environment) };
  return shared.outdeckWebRuntime;
}

/** The runtime that `outdeck web` opened. Under `next dev` the first request opens it. */
export function webRuntime(): WebRuntime {
  return shared.outdeckWebRuntime ?? openWebRuntime(process.env);
}
