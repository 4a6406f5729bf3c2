import type { AnyRouter, RouterClient } from '@orpc/server';
import { type CommonOptions, withSession } from './session';

/** Hands `work` a client for one group of operations, which is loaded only when its command runs. */
export async function operate<Group extends AnyRouter, Result>(
  options: CommonOptions,
  loading: Promise<Group>,
  work: (client: RouterClient<Group>, outbox: string) => Promise<Result>,
): Promise<Result> {
  const [{ createRouterClient }, group] = await Promise.all([import('@orpc/server'), loading]);
  return withSession(options, ({ as, outbox }) =>
    work(createRouterClient<AnyRouter, object>(group, as) as RouterClient<Group>, outbox),
  );
}
