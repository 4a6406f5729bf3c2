import { LineCounter, parseDocument, visit } from 'yaml';
import { z } from 'zod';
import { describeError, OutdeckError } from '@/lib/domain/errors';
import { likelyMeant } from '@/lib/domain/input-problems';
import { fillVariables, readTextFile } from './files';
import { outboxSettings } from './settings/outbox';
import { type Environment, settingProblem, settingValue } from './settings/read';

export type OutboxConfig = z.output<typeof outboxSettings> & { name: string };
type SettingName = keyof typeof outboxSettings.shape;

/** An outbox's keys in the file, and the settings whose rules they share. */
const KEYS: Record<string, SettingName> = {
  database: 'DATABASE_URL',
  redis: 'REDIS_URL',
  prefix: 'OUTDECK_PREFIX',
  environment: 'OUTDECK_ENVIRONMENT',
  mask: 'OUTDECK_MASK',
  wake: 'OUTDECK_WAKE',
};
const OUTBOX_NAME = /^[a-z][\w-]{0,49}$/i;

const fileShape = z.strictObject({ outboxes: z.record(z.string(), z.record(z.string(), z.unknown())) });
const valueShape = z.union([z.string(), z.array(z.string())]).nullish();

function refuse(problem: string): never {
  throw new OutdeckError('BAD_SETTING', problem);
}

function readEntries(path: string): [string, Record<string, unknown>][] {
  const lineCounter = new LineCounter();
  // A pretty error quotes its line, which may hold a password. The failsafe schema reads every value as text.
  const document = parseDocument(readTextFile(path), { lineCounter, prettyErrors: false, schema: 'failsafe' });
  const [error] = document.errors;
  if (error) {
    const kind = error.code.toLowerCase().replaceAll('_', ' ');
    refuse(`Line ${lineCounter.linePos(error.pos[0]).line} is not valid YAML (${kind}). Check its indentation.`);
  }
  visit(document, {
    Alias: (_key, alias) => {
      if (!alias.resolve(document)) refuse('YAML reads a value that starts with * as a reference. Put it in quotes.');
    },
  });
  const entries = Object.entries(fileShape.safeParse(document.toJS()).data?.outboxes ?? {});
  if (entries.length > 0) return entries;
  return refuse('It must hold only "outboxes:", and under that each outbox\'s name with its database and redis.');
}

function readValue(place: string, written: unknown, environment: Environment): string | undefined {
  const value = valueShape.safeParse(written);
  if (!value.success) refuse(`${place} must be text. Put it in quotes.`);
  const lookUp = (name: string): string =>
    settingValue(environment, name) ??
    refuse(`${place} uses \${${name}}, which is not set. Set it in the environment or in .env.`);
  return fillVariables([value.data ?? []].flat().join(','), lookUp).trim() || undefined;
}

function readOutbox(name: string, entry: Record<string, unknown>, environment: Environment): OutboxConfig {
  if (!OUTBOX_NAME.test(name))
    refuse(`"${name}" cannot name an outbox. Start with a letter, and use up to 50 letters, digits, - and _.`);
  const keys = Object.keys(KEYS);
  for (const key of Object.keys(entry).filter((key) => !keys.includes(key))) {
    const meant = likelyMeant(key, keys);
    refuse(`outboxes.${name}.${key} is no setting. ${meant ? `Did you mean ${meant}?` : `Use ${keys.join(', ')}.`}`);
  }
  const settings = Object.entries(KEYS).map(([key, setting]) => {
    const place = `outboxes.${name}.${key}`;
    // The environment's URLs are never inherited: that would relay one outbox into another's Redis.
    const isUrl = setting.endsWith('_URL');
    const value = readValue(place, entry[key], environment) ?? (isUrl ? undefined : settingValue(environment, setting));
    const shape = outboxSettings.shape[setting];
    if (isUrl && !value) refuse(settingProblem(place, undefined, shape));
    const result = shape.safeParse(value);
    return result.success ? [setting, result.data] : refuse(settingProblem(place, result.error.issues[0], shape));
  });
  return { name, ...Object.fromEntries(settings) };
}

/** The outboxes that a config file lists, in its order. */
export function readConfigFile(path: string, environment: Environment): OutboxConfig[] {
  try {
    const outboxes = readEntries(path).map(([name, entry]) => readOutbox(name, entry, environment));
    for (const outbox of outboxes) {
      const first = outboxes.find(({ DATABASE_URL }) => DATABASE_URL === outbox.DATABASE_URL);
      if (first !== outbox)
        refuse(`${first?.name} and ${outbox.name} have the same database. Each outbox needs its own.`);
    }
    return outboxes;
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    return refuse(
      `OUTDECK_CONFIG (${path}): ${missing ? `There is no such file in ${process.cwd()}.` : describeError(error)}`,
    );
  }
}
