import { describeError, OutdeckError } from '@/lib/domain/errors';

const MIB = 1024 * 1024;
export const MAX_BODY_BYTES = MIB;
/** A payload of 8 MiB travels as a JSON string, and escaping can triple it. */
export const MAX_PAYLOAD_BODY_BYTES = 25 * MIB;
const MAX_NESTING = 16;
/** A parsed value takes some twenty times the memory of its text, so only strings may make a body large. */
const MAX_VALUES = 200_000;

function tooLarge(maxBytes: number): OutdeckError {
  return new OutdeckError('TOO_LARGE', `The body is larger than ${maxBytes / MIB} MiB, the limit for this request.`);
}

function tooDeep(part: string): OutdeckError {
  return new OutdeckError('BAD_INPUT', `The ${part} is nested more than ${MAX_NESTING} levels deep.`);
}

export async function readBody({ body, headers }: Request, maxBytes: number): Promise<Buffer> {
  if (Number(headers.get('content-length')) > maxBytes) throw tooLarge(maxBytes);
  const reader = body?.getReader();
  const chunks: Uint8Array[] = [];
  for (let size = 0; size <= maxBytes; ) {
    const chunk = await reader?.read().catch(() => {
      throw new OutdeckError('BAD_INPUT', 'The body ended early.');
    });
    if (!chunk?.value) return Buffer.concat(chunks);
    chunks.push(chunk.value);
    size += chunk.value.length;
  }
  throw tooLarge(maxBytes);
}

/** Counts brackets and commas outside strings, so that a deep or wide body is refused before it is parsed. */
function refuseCostlyJson(text: string): void {
  let depth = 0;
  let values = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === '\\' ? 1 : 0;
    else if (character === '}' || character === ']') depth--;
    else if (character === '{' || character === '[' || character === ',') {
      if (character !== ',' && ++depth > MAX_NESTING) throw tooDeep('body');
      if (++values > MAX_VALUES)
        throw new OutdeckError('TOO_LARGE', `The body holds more than ${MAX_VALUES.toLocaleString('en')} values.`);
    }
  }
}

/** A body is JSON whatever its Content-Type says, since `curl -d` calls it a form. An empty one is undefined. */
export function parseBody(bytes: Buffer): unknown {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    refuseCostlyJson(text);
    return text.trim() === '' ? undefined : JSON.parse(text);
  } catch (error) {
    if (error instanceof OutdeckError) throw error;
    throw new OutdeckError('BAD_INPUT', `The body is not valid JSON: ${describeError(error)}.`);
  }
}

export function refuseDeepQuery(url: URL): void {
  for (const name of url.searchParams.keys()) if (name.split('[').length > MAX_NESTING) throw tooDeep('query string');
}
