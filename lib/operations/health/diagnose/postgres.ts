import { join } from 'shlex';
import { isOutdeckError, UPGRADE_ADVICE } from '@/lib/domain/errors';
import type { Finding } from '@/lib/domain/findings';
import { formatDuration, plural } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import type { Observation } from '../observe';
import { ago, outdeckCommand } from './wording';

/** The finding behind an error that left the outbox unreadable. Any other error is thrown again. */
export function unreadable(outbox: string, error: unknown): Finding {
  if (!isOutdeckError(error, 'POSTGRES_UNAVAILABLE', 'SCHEMA_BEHIND', 'SCHEMA_AHEAD')) throw error;
  const finding = (code: Finding['code'], message: string, text: string, command: string | null): Finding => ({
    code,
    severity: 'critical',
    subject: null,
    message,
    evidence: [error.message],
    next: { text, command, link: outboxPath(outbox) },
  });
  if (error.code === 'SCHEMA_BEHIND') {
    const message = "The database's schema is behind this version of Outdeck.";
    return finding('schema-behind', message, 'Migrate it.', outdeckCommand(outbox, 'migrate'));
  }
  if (error.code === 'SCHEMA_AHEAD') {
    const message = "The database's schema is ahead of this version of Outdeck.";
    return finding('schema-ahead', message, UPGRADE_ADVICE, 'outdeck --version');
  }
  const message = 'Postgres is down or cannot be reached, so nothing can be sent or shown.';
  const text = 'Start Postgres or correct DATABASE_URL. Workers then go on by themselves.';
  return finding('postgres-down', message, text, outdeckCommand(outbox, 'doctor'));
}

export function longTransaction({ outbox, transaction }: Observation): Finding | undefined {
  if (!transaction) return undefined;
  const { pid, user, application, state, seconds, transactionsSince } = transaction;
  return {
    code: 'long-transaction',
    severity: 'warning',
    subject: null,
    message: `A long transaction (process ${pid}) is holding back vacuum, so dead rows pile up in the outbox.`,
    evidence: [
      `Role ${user}${application ? `, application ${application}` : ''}${state ? `, ${state}` : ''}`,
      ...(seconds === null ? [] : [`Open for ${formatDuration(seconds * 1000)}`]),
      `${plural(transactionsSince, 'transaction')} since it began`,
    ],
    next: {
      text: 'Let it finish if it is a backup or a migration. Otherwise end it.',
      link: outboxPath(outbox),
      command: `psql -c 'SELECT pg_terminate_backend(${pid})'`,
    },
  };
}

export function preparedTransaction(seen: Observation): Finding | undefined {
  if (!seen.prepared) return undefined;
  const { gid, owner, database, preparedAt, count } = seen.prepared;
  return {
    code: 'prepared-transaction',
    severity: 'warning',
    subject: null,
    message: `The prepared transaction ${gid} was never finished. It holds back vacuum, and any events in it are not sent.`,
    evidence: [
      `Role ${owner} prepared it ${ago(seen, preparedAt)}`,
      ...(count > 1 ? [`${plural(count, 'prepared transaction')} in all`] : []),
    ],
    next: {
      text: 'Ask its transaction manager how it ended. If it was not committed elsewhere, roll it back; otherwise use COMMIT PREPARED.',
      link: outboxPath(seen.outbox),
      command: join(['psql', '-d', database, '-c', `ROLLBACK PREPARED ${gid}`]),
    },
  };
}
