'use client';

import clsx from 'clsx';
import Link from 'next/link';
import { usePathname } from 'next/navigation';
import type { ReactNode } from 'react';
import { Badge } from '@/components/ui/badge';
import { formatCompact } from '@/lib/domain/format';
import { pagesOf } from './pages';
import { useSession } from './session';
import { useStatus } from './status';

export function Navigation({ onNavigate }: { onNavigate?(): void }) {
  const pages = pagesOf(useSession());
  const pathname = usePathname();
  const isOpen = (href: string): boolean => pathname === href || pathname === `${href}/view`;
  const { findings = [], stuck } = useStatus().data ?? {};
  const marks: Record<string, ReactNode> = {
    Overview: findings.length > 0 && (
      <Badge tone={findings.some(({ severity }) => severity === 'critical') ? 'danger' : 'warning'}>
        {findings.length}
        <span className="sr-only">findings</span>
      </Badge>
    ),
    Messages: stuck ? <span className="font-normal text-muted text-xs">{formatCompact(stuck)} stuck</span> : null,
  };

  return (
    <nav aria-label="Pages" className="flex flex-1 flex-col gap-px overflow-y-auto">
      {pages.map(({ title, href, icon: Icon, group }, index) => (
        <div key={href}>
          {index > 0 && group !== pages[index - 1]?.group && (
            <p className="px-2 pt-4 pb-1 font-medium text-muted text-xs">{group}</p>
          )}
          <Link
            href={href}
            prefetch={false}
            onClick={onNavigate}
            aria-current={isOpen(href) ? 'page' : undefined}
            className={clsx(
              'flex h-10 items-center gap-2.5 rounded-md px-2 font-medium md:h-7.5',
              isOpen(href) ? 'bg-line/70' : 'text-muted hover:bg-line/40 hover:text-fg',
            )}
          >
            <Icon className="size-4" strokeWidth={1.75} />
            <span className="flex-1">{title}</span>
            {marks[title]}
          </Link>
        </div>
      ))}
    </nav>
  );
}
