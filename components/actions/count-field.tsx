import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';

interface CountFieldProps {
  label: string;
  hint: string;
  placeholder: string;
  value: number | undefined;
  onChange(value: number | undefined): void;
}

/** A positive whole number that may be left out. */
export function CountField({ label, hint, value, onChange, placeholder }: CountFieldProps) {
  return (
    <Field label={label} hint={hint}>
      <Input
        type="number"
        min={1}
        max={1_000_000}
        placeholder={placeholder}
        value={value ?? ''}
        onChange={({ target }) => onChange(target.value === '' ? undefined : target.valueAsNumber)}
      />
    </Field>
  );
}
