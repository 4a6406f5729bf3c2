import type pg from 'pg';
import { oneAtATime } from '@/lib/domain/one-at-a-time';
import type { Send } from './prisma';

// A role or a database can change how Postgres writes values and isolates statements. Outdeck's SQL and its drivers
// expect the stock behaviour, so it is restored here, without changing anything for other users of a connection pooler.

/**
 * PgBouncer keeps the first four settings for each client, so they can be set for the session.
 * - Prisma's adapter misreads timestamptz in any zone but UTC, and pg reads dates in ISO style only.
 * - A SQL_ASCII database stores any bytes. With UTF8 as the client's encoding, one stray byte would fail its whole batch.
 *
 * Any other setting would stay on PgBouncer's server connection, and be missing on the next. Those that need a change
 * are returned, for each transaction to set.
 */
const PREPARE = `
  SELECT set_config(name, wanted, false) FROM (VALUES
    ('TimeZone', 'UTC', true),
    ('DateStyle', 'ISO', current_setting('DateStyle') NOT LIKE 'ISO%'),
    ('standard_conforming_strings', 'on', current_setting('standard_conforming_strings') = 'off'),
    ('client_encoding', 'SQL_ASCII', getdatabaseencoding() = 'SQL_ASCII')
  ) session (name, wanted, is_needed) WHERE is_needed;
  SELECT getdatabaseencoding() AS encoding, string_agg(format('; SET LOCAL %s = %L', name, wanted), '') AS locals
  FROM (VALUES
    ('IntervalStyle', 'postgres', current_setting('IntervalStyle') <> 'postgres'),
    ('bytea_output', 'hex', current_setting('bytea_output') <> 'hex'),
    ('extra_float_digits', '1', current_setting('extra_float_digits')::int < 1),
    ('array_nulls', 'on', current_setting('array_nulls') = 'off'),
    -- Statements outside a transaction need READ COMMITTED too, and they get it by being put into one.
    ('default_transaction_isolation', 'read committed', current_setting('default_transaction_isolation') <> 'read committed')
  ) local (name, wanted, is_needed) WHERE is_needed`;

const BEGIN = /^(\s*(?:ROLLBACK;\s*)?)BEGIN\b([^;]*)/i;
/** Modes that follow it take precedence, so a transaction that asks for another level still gets that. */
const STOCK_BEGIN = 'BEGIN ISOLATION LEVEL READ COMMITTED';
/** Other statements, such as VACUUM, may be unable to run in a transaction. */
const READS_OR_WRITES_ROWS = /^[\s(]*(SELECT|WITH|INSERT|UPDATE|DELETE)\b/i;
const NOT_ASCII = /\P{ASCII}/gu;
const UNTRANSLATABLE_CHARACTER = '22P05';

export class SessionSettings {
  /** The database's encoding if it is not Unicode, such as LATIN1. It is known once a connection has been made. */
  narrowEncoding: string | undefined;
  /** `; SET LOCAL …` for each setting that the role has changed. Null for almost every role. */
  private locals: string | null = null;
  private readonly storable = new Map<string, boolean>();

  constructor(private readonly pool: pg.Pool) {}

  async prepare(client: pg.ClientBase): Promise<void> {
    const { encoding, locals } = [await client.query(PREPARE)].flat().at(-1)?.rows[0] ?? {};
    this.narrowEncoding = ['UTF8', 'SQL_ASCII'].includes(encoding) ? undefined : encoding;
    this.locals = locals;
  }

  /** Gives a function that sends statements under the stock settings, in the order of its calls. */
  senderOn(client: pg.ClientBase): Send {
    if (!this.locals && !this.narrowEncoding) return (statement) => client.query(statement);
    const whenFree = oneAtATime();
    return (statement) => whenFree(() => this.send(client, statement));
  }

  private async send(client: pg.ClientBase, given: pg.QueryConfig): Promise<pg.QueryResult> {
    const statement = this.narrowEncoding ? await this.withStorableText(given) : given;
    if (!this.locals) return client.query(statement);
    if (BEGIN.test(statement.text))
      return client.query(statement.text.replace(BEGIN, `$1${STOCK_BEGIN}$2${this.locals}`));
    if (client.getTransactionStatus() !== 'I' || !READS_OR_WRITES_ROWS.test(statement.text))
      return client.query(statement);
    await client.query(STOCK_BEGIN + this.locals);
    // After a failure, Postgres takes COMMIT for ROLLBACK.
    return client.query(statement).finally(() => client.query('COMMIT'));
  }

  /** The characters of `text` that the database's encoding lacks. Postgres is asked about each character once. */
  async unstorableIn(text: string): Promise<string[]> {
    const characters = this.narrowEncoding ? [...new Set(text.match(NOT_ASCII))] : [];
    for (const character of characters.filter((each) => !this.storable.has(each))) {
      const answer = await this.pool.query('SELECT $1::text', [character]).catch((error: pg.DatabaseError) => {
        if (error.code !== UNTRANSLATABLE_CHARACTER) throw error;
      });
      this.storable.set(character, answer !== undefined);
    }
    return characters.filter((character) => !this.storable.get(character));
  }

  /** Writes such characters as <U+20AC>. Otherwise a consumer's error with an emoji in it could never be recorded. */
  private async withStorableText(statement: pg.QueryConfig): Promise<pg.QueryConfig> {
    const escaped = async (value: unknown): Promise<unknown> => {
      if (Array.isArray(value)) {
        const items: unknown[] = [];
        for (const item of value) items.push(await escaped(item));
        return items;
      }
      if (value?.constructor === Object) return escaped(JSON.stringify(value));
      if (typeof value !== 'string') return value;
      const lacking = new Set(await this.unstorableIn(value));
      return value.replace(NOT_ASCII, (each) =>
        lacking.has(each) ? `<U+${each.codePointAt(0)?.toString(16).toUpperCase()}>` : each,
      );
    };
    const [text, values] = (await escaped([statement.text, statement.values])) as [string, unknown[]];
    return { ...statement, text, values };
  }
}
