import {
  Activity,
  Archive,
  Cable,
  Cpu,
  FlaskConical,
  Inbox,
  KeyRound,
  Layers,
  LayoutGrid,
  ListChecks,
  type LucideIcon,
  ScrollText,
  Split,
  Users,
  Waypoints,
} from 'lucide-react';
import { hasRole } from '@/lib/domain/actors';
import { outboxPath } from '@/lib/domain/links';
import type { Session } from './session';

export interface PageLink {
  title: string;
  href: string;
  icon: LucideIcon;
  /** Pressed after `g`, it goes to the page. */
  letter: string;
  group: 'Watch' | 'Configure' | 'Access';
}

/** The pages that this viewer may open. The sidebar, the palette and the keys all come from this list. */
export function pagesOf({ outbox, outboxes, viewer, demo }: Session): PageLink[] {
  const at = (page: string): string => outboxPath(outbox, page);
  const admin = hasRole(viewer, 'admin');
  const pages: (PageLink | false)[] = [
    outboxes.length > 1 && { group: 'Watch', title: 'All outboxes', href: '/', icon: LayoutGrid, letter: 'f' },
    { group: 'Watch', title: 'Overview', href: at(''), icon: Activity, letter: 'o' },
    { group: 'Watch', title: 'Map', href: at('map'), icon: Waypoints, letter: 'n' },
    { group: 'Watch', title: 'Messages', href: at('messages'), icon: Inbox, letter: 'm' },
    { group: 'Watch', title: 'Queues', href: at('queues'), icon: Layers, letter: 'q' },
    { group: 'Watch', title: 'Workers', href: at('workers'), icon: Cpu, letter: 'w' },
    { group: 'Watch', title: 'Runs', href: at('runs'), icon: ListChecks, letter: 'r' },
    { group: 'Watch', title: 'Audit log', href: at('audit'), icon: ScrollText, letter: 'a' },
    demo && { group: 'Watch', title: 'Demo', href: at('demo'), icon: FlaskConical, letter: 'd' },
    { group: 'Configure', title: 'Routes', href: at('routes'), icon: Split, letter: 'u' },
    { group: 'Configure', title: 'Retention', href: at('retention'), icon: Archive, letter: 'e' },
    { group: 'Configure', title: 'Attach', href: at('attach'), icon: Cable, letter: 'c' },
    admin && { group: 'Access', title: 'People', href: '/settings/people', icon: Users, letter: 'p' },
    admin && { group: 'Access', title: 'API tokens', href: '/settings/tokens', icon: KeyRound, letter: 't' },
  ];
  return pages.filter((page) => page !== false);
}
