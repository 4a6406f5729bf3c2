import type { Finding } from './findings';

/** The body of a webhook. An opening and its resolution share `alertId`. */
export interface Notice {
  type: 'finding.opened' | 'finding.resolved';
  alertId: string;
  outbox: string;
  environment: string | null;
  finding: Finding;
  /** Where the console shows it. */
  url: string;
  openedAt: string;
  timestamp: string;
}
