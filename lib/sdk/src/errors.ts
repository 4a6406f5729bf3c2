export type SdkErrorCode = 'NOT_IN_TRANSACTION' | 'BAD_EVENT' | 'BAD_PAYLOAD' | 'BAD_ARGUMENT' | 'NOT_INSTALLED';

/** A refusal by the SDK. Its message says what was found and what to do. */
export class OutdeckSdkError extends Error {
  override readonly name = 'OutdeckSdkError';

  constructor(
    readonly code: SdkErrorCode,
    message: string,
    options?: { cause: unknown },
  ) {
    super(message, options);
  }
}

/** SQLSTATEs for a missing schema, function, type and table. */
const MISSING = /\b(3F000|42883|42704|42P01)\b/;

/** Adds the fix to an error about a missing database object. Prisma gives the SQLSTATE in its message. */
export function explainMissing(error: unknown, fix: string): unknown {
  if (!(error instanceof Error)) return error;
  const missing = MISSING.test(`${'code' in error ? error.code : ''} ${error.message}`);
  return missing && error.message.includes('outdeck')
    ? new OutdeckSdkError('NOT_INSTALLED', fix, { cause: error })
    : error;
}
