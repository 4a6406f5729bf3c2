import { readFileSync, writeFileSync } from 'node:fs';
import { z } from 'zod';
import { settingGroups } from '@/lib/runtime/settings/groups';

const page = new URL('../docs/settings.md', import.meta.url);
const GENERATED = /(?<=<!-- generated[^>]*-->\n).*(?=<!-- end -->)/s;

function row([name, shape]: [string, z.ZodType]): string {
  const preset = z.toJSONSchema(shape, { io: 'input', unrepresentable: 'any' }).default;
  const unset = shape.safeParse(undefined);
  const fallback = preset ?? unset.data;
  const shown = unset.success ? (fallback === undefined ? '' : `\`${fallback}\``) : 'required';
  const meaning = shape.description?.replace(/\S+:\/\/\S*[\w/]|\S*[*$]\S*\w(?: [\w -]+\))?/g, '`$&`');
  return `| \`${name}\` | ${shown} | ${meaning} |`;
}

/** The page, with its tables made afresh from the settings' own descriptions. */
export function currentSettingsDoc(): string {
  const tables = Object.entries(settingGroups).map(([title, { shape }]) =>
    [
      `## ${title}`,
      '',
      '| setting | default | meaning |',
      '| --- | --- | --- |',
      ...Object.entries(shape).map(row),
    ].join('\n'),
  );
  return readFileSync(page, 'utf8').replace(GENERATED, () => `\n${tables.join('\n\n')}\n\n`);
}

if (process.argv[1] === import.meta.filename) writeFileSync(page, currentSettingsDoc());
