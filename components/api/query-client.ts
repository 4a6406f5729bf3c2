import { ORPCError } from '@orpc/client';
import { MutationCache, QueryCache, QueryClient } from '@tanstack/react-query';
import { toast } from 'sonner';
import { errorMessage } from './error-message';

function leaveIfSignedOut(error: Error): void {
  const { pathname, search } = window.location;
  if (!(error instanceof ORPCError) || error.status !== 401 || pathname.startsWith('/sign-in')) return;
  window.location.assign(`/sign-in?next=${encodeURIComponent(pathname + search)}`);
}

/** A change refreshes everything on screen. Its failure is a toast, unless `meta.inlineError` says a form shows it. */
export function createQueryClient(): QueryClient {
  const queryClient = new QueryClient({
    // The server may be on this very machine, so the browser's idea of being offline must not pause anything.
    defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
    queryCache: new QueryCache({ onError: leaveIfSignedOut }),
    mutationCache: new MutationCache({
      onError(error, _input, _result, mutation) {
        leaveIfSignedOut(error);
        if (!mutation.meta?.inlineError) toast.error(errorMessage(error));
      },
      onSettled() {
        void queryClient.invalidateQueries({ predicate: (query) => !query.meta?.frozen });
      },
    }),
  });
  return queryClient;
}
