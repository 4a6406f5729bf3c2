import type { ReactNode } from 'react';
import { Logo } from '@/components/ui/logo';

type Endpoint = 'password' | 'link' | 'setup' | 'sso' | 'sign-out';

/** Posts to one of the sign-in endpoints, which answer with cookies. */
export async function postAuth(
  endpoint: Endpoint,
  input: object = {},
): Promise<{ url?: string; needsPassword?: boolean }> {
  const response = await fetch(`/api/auth/${endpoint}`, { method: 'POST', body: JSON.stringify(input) });
  const answer = await response.json().catch(() => ({ message: `The server answered with ${response.status}.` }));
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

export function secretInUrl(): string {
  return window.location.hash.slice(1);
}

interface SignInCardProps {
  title: string;
  description?: ReactNode;
  footer?: ReactNode;
  children?: ReactNode;
}

/** The frame of the pages outside the console. */
export function SignInCard({ title, description, footer, children }: SignInCardProps) {
  return (
    <main className="mx-auto flex min-h-dvh w-full max-w-sm flex-col gap-6 px-4 pt-[16dvh] pb-10">
      <header className="flex flex-col items-center gap-1 text-center">
        <Logo className="mb-3 size-10" />
        <h1 className="font-semibold text-lg/8 tracking-tight">{title}</h1>
        {description && <p className="text-balance text-muted">{description}</p>}
      </header>
      {children && <div className="flex flex-col gap-4 rounded-xl border bg-surface p-6 shadow-xs">{children}</div>}
      {footer && <p className="text-balance text-center text-muted text-xs/5">{footer}</p>}
    </main>
  );
}
