import { type Finding, findingId } from '@/lib/domain/findings';
import type { AlertRow } from '@/lib/store/health/alerts';
import { merged } from '../health/diagnose';

const MERGED_FROM = 10;
/** A fault takes a while to reach all its queues. A queue that fails later than this is news. */
const SPREADING_SECONDS = 600;

/**
 * Turns many findings with one reason into one, so that they make one alert. A finding that has been announced by
 * itself stays apart, or its alert would resolve while the fault lasts.
 */
export function mergeAlike(outbox: string, findings: Finding[], alerts: AlertRow[]): Finding[] {
  const announced = new Map(
    alerts.filter((alert) => alert.announced).map((alert) => [findingId(alert.finding), alert]),
  );
  const byReason = new Map<string, Finding[]>();
  for (const finding of findings) {
    const id = findingId({ ...finding, subject: null });
    const alike = byReason.get(id) ?? [];
    byReason.set(id, alike);
    alike.push(finding);
  }

  return [...byReason].flatMap(([id, alike]) => {
    if (alike.length < MERGED_FROM) return alike;
    const fresh = alike.filter((finding) => finding.subject === null || !announced.has(findingId(finding)));
    const alert = announced.get(id);
    const covered = new Set<string | null>(alert?.finding.subjects);
    const late = fresh.filter(({ subject }) => !covered.has(subject));
    const isNews = alert && alert.seenForSeconds > SPREADING_SECONDS && late.length < MERGED_FROM;
    const members = new Set(isNews ? fresh.filter(({ subject }) => covered.has(subject)) : fresh);
    const [first, ...others] = members;
    if (!first || others.length === 0) return alike;
    return [merged(outbox, first, others), ...alike.filter((finding) => !members.has(finding))];
  });
}
