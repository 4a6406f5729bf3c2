import { readFileSync, writeFileSync } from 'node:fs';
import { execaSync } from 'execa';
import { z } from 'zod';
import { settingGroups } from '@/lib/runtime/settings/names';

const page = new URL('../docs/settings.md', import.meta.url);
const GENERATED = /(?<=<!-- generated[^>]*-->\n).*(?=<!-- end -->)/s;
/** A command, a URL, a pattern or a setting's name. */
const LITERAL = /(?<=with: ).*|\S+:\/\/\S*[\w/]|\S*\*\S*\w|\b[A-Z]+_[A-Z_]+/g;

function row([name, shape]: [string, z.ZodType]): string {
  const preset = z.toJSONSchema(shape, { io: 'input', unrepresentable: 'any' }).default;
  const unset = shape.safeParse(undefined);
  const fallback = preset ?? unset.data;
  const shown = unset.success ? (fallback === undefined ? '' : `\`${fallback}\``) : 'required';
  const meaning = shape.description?.replace(LITERAL, '`$&`');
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
  const input = readFileSync(page, 'utf8').replace(GENERATED, () => `\n${tables.join('\n\n')}\n\n`);
  const options = { input, preferLocal: true, stripFinalNewline: false };
  return execaSync(options)`biome format --stdin-file-path docs/settings.md`.stdout;
}

if (process.argv[1] === import.meta.filename) writeFileSync(page, currentSettingsDoc());
