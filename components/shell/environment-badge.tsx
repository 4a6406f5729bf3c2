import { Badge } from '@/components/ui/badge';

/** Production stands out, so that nobody takes it for a place to experiment. */
export function EnvironmentBadge({ environment }: { environment: string | null | undefined }) {
  if (!environment) return null;
  return (
    <Badge tone={/^(prod|live)/i.test(environment) ? 'warning' : 'accent'} title={`Environment: ${environment}`}>
      <span className="max-w-20 truncate">{environment}</span>
    </Badge>
  );
}
