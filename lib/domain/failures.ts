const MAX_ERROR_LENGTH = 4_000;
const MAX_GROUP_LENGTH = 200;
/** An HTTP or SMTP status tells causes apart, as 429 and 500 do, so it stays. */
const STATUS_OR_NUMBER =
  /((?<=^|\b(?:status|code|HTTP):? )[45]\d\d\b(?![.,:]\d)(?: [45]\.\d\.\d+\b)?)|\d+(?:[.,:]\d+)*/gi;

export const LOST_TOO_OFTEN =
  'Redis lost this job, and has lost jobs of this queue three times in ten minutes. Fix Redis, then retry.';

/** The groups of messages that failed so. Outdeck 0.1 stored the second wording. */
export function lostTooOftenGroups(): string[] {
  return [LOST_TOO_OFTEN, LOST_TOO_OFTEN.replace('Fix', 'Mend')].map(errorGroup);
}

/** Postgres text holds neither NUL nor half a surrogate pair, and an error must always be recordable. */
export function storableText(text: string, maxLength: number = MAX_ERROR_LENGTH): string {
  return text
    .slice(0, maxLength)
    .replaceAll('\0', '\\0')
    .replace(/\p{Surrogate}/gu, '\uFFFD');
}

/** An error with the parts that vary from message to message taken out, so that like failures group. */
export function errorGroup(error: string): string {
  const firstLine = error.trim().split('\n', 1)[0] ?? '';
  const general = firstLine
    .slice(0, 1_000)
    .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/gi, '<id>')
    .replace(/[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+/g, '<email>')
    .replace(/"[^"]*"|(?<!\w)'[^']*'(?!\w)/g, '"…"')
    .replace(/\b(?=[\w-]*\d)(?=[\w-]*[a-z])[\w-]{12,}\b/gi, '<id>')
    .replace(STATUS_OR_NUMBER, (_, status?: string) => status ?? '<n>');
  return storableText(general, MAX_GROUP_LENGTH);
}
