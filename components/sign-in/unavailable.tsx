'use client';

import { useRouter } from 'next/navigation';
import { useEffect } from 'react';
import { Code } from '@/components/ui/code';
import { SignInCard } from './card';

const RECHECK_MS = 3_000;

export function Unavailable({ title, advice }: { title: string; advice: string }) {
  const router = useRouter();
  useEffect(() => {
    const timer = setInterval(() => router.refresh(), RECHECK_MS);
    return () => clearInterval(timer);
  }, [router]);
  return (
    <SignInCard
      title={title}
      description="You have not been signed out. This page checks every few seconds, and takes you back as soon as it can."
      footer={
        <>
          <Code>outdeck doctor</Code> checks the set-up and says how to fix it.
        </>
      }
    >
      <p role="alert" className="text-balance text-center">
        {advice}
      </p>
    </SignInCard>
  );
}
