import { RefreshCw } from 'lucide-react';
import { Button } from '@/components/ui/button';
import { Switch } from '@/components/ui/switch';

interface LiveSwitchProps {
  on: boolean;
  /** Why the list stands still although the switch is on. */
  held: string | false;
  onChange(on: boolean): void;
  onRefresh(): void;
}

/** It stops only this view, so it avoids the word and the look of pausing a queue. */
export function LiveSwitch({ on, held, onChange, onRefresh }: LiveSwitchProps) {
  return (
    <div className="ml-auto flex items-center gap-2 text-muted text-xs">
      {on && held && <span className="max-lg:hidden">Held {held}</span>}
      <Button variant="ghost" size="icon" aria-label="Refresh" title="Refresh" onClick={onRefresh}>
        <RefreshCw />
      </Button>
      <Switch label="Live" checked={on} onCheckedChange={onChange} />
    </div>
  );
}
