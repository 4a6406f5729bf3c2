'use client';

import { CSPProvider } from '@base-ui/react/csp-provider';
import { ORPCError } from '@orpc/client';
import { MutationCache, QueryCache, QueryClient, QueryClientProvider } from '@tanstack/react-query';
import { ThemeProvider } from 'next-themes';
import { NuqsAdapter } from 'nuqs/adapters/next/app';
import { type ReactNode, useState } from 'react';
import { Toaster as Sonner, toast } from 'sonner';
import { errorMessage } from '@/components/api/client';
import { buttonClass } from '@/components/ui/button';

function leaveIfSignedOut(error: Error): void {
  const { pathname, search } = window.location;
  if (!(error instanceof ORPCError) || error.status !== 401 || pathname.startsWith('/sign-in')) return;
  window.location.assign(`/sign-in?next=${encodeURIComponent(pathname + search)}`);
}

/** A change refreshes everything on screen. Its failure is a toast, unless `meta.inlineError` says a form shows it. */
function createQueryClient(): QueryClient {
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

function Toaster() {
  return (
    <Sonner
      duration={8_000}
      position="bottom-left"
      // On a phone, a toast would otherwise cover the buttons at the foot of a drawer.
      mobileOffset={{ bottom: 72 }}
      toastOptions={{
        unstyled: true,
        classNames: {
          toast:
            'flex w-full items-center gap-2.5 rounded-lg border border-line-strong bg-raised p-3 font-sans text-sm shadow-float',
          content: 'wrap-anywhere min-w-0 flex-1',
          title: 'font-medium',
          description: 'text-muted',
          error: '[&_svg]:text-danger',
          warning: '[&_svg]:text-warning',
          success: '[&_svg]:text-success',
          actionButton: buttonClass({ size: 'sm' }),
        },
      }}
    />
  );
}

export function Providers({ nonce, children }: { nonce?: string; children: ReactNode }) {
  const [queryClient] = useState(createQueryClient);
  return (
    <ThemeProvider attribute="class" nonce={nonce} disableTransitionOnChange>
      <CSPProvider nonce={nonce}>
        <QueryClientProvider client={queryClient}>
          <NuqsAdapter>
            <div className="isolate">{children}</div>
            <Toaster />
          </NuqsAdapter>
        </QueryClientProvider>
      </CSPProvider>
    </ThemeProvider>
  );
}
