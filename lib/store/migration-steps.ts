/**
 * The format of prisma/migrations/NAME/migration.sql.
 *
 * Lines of the form `-- step: KIND` cut the file into steps. Each step commits by itself, and a migration that was
 * interrupted goes on with the step that it had reached. A file without such lines is one `transaction` step.
 *
 * `-- step: transaction`
 *   Statements that commit together. They run as PL/pgSQL, so write PERFORM for a SELECT whose rows are not used.
 *   A step that does not get a lock at once is rolled back and tried again. Producers wait while it holds the lock of
 *   a table that they write, so such a step must not scan or rewrite a large table.
 *
 * `-- step: concurrently`
 *   Statements of the form `CREATE [UNIQUE] INDEX CONCURRENTLY name ON ...;` or `DROP INDEX CONCURRENTLY outdeck.name;`.
 *   An invalid index that an interrupted build left behind is built again.
 *
 * `-- step: chunks`
 *   PL/pgSQL that is repeated, in a new transaction each time, until it sets the bigint variable `chunk_end` to null.
 *   The variable begins at 0 and is saved with each chunk:
 *
 *     WITH chunk AS (SELECT id FROM outdeck.sent WHERE id > chunk_end ORDER BY id LIMIT 5000),
 *       changed AS (UPDATE outdeck.sent SET ... WHERE id IN (SELECT id FROM chunk))
 *     SELECT max(id) INTO chunk_end FROM chunk;
 *
 * A migration is breaking unless it has the line `-- breaking: no`. Versions that do not know a breaking migration stop
 * within ten seconds of its first step's commit. If they could do harm in that time, that step must make their
 * statements fail.
 */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';

export type Step =
  | { kind: 'transaction' | 'chunks'; body: string }
  | { kind: 'create-index' | 'drop-index'; body: string; index: string };

export interface Migration {
  name: string;
  isBreaking: boolean;
  steps: Step[];
}

const COMMENT_LINES = /^\s*--.*$/gm;

function indexStep(migration: string, body: string): Step {
  const created = /^CREATE (?:UNIQUE )?INDEX CONCURRENTLY (?:IF NOT EXISTS )?(\w+)\s+ON\s/.exec(body)?.[1];
  if (created) return { kind: 'create-index', body, index: `outdeck.${created}` };
  const dropped = /^DROP INDEX CONCURRENTLY (?:IF EXISTS )?(outdeck\.\w+)$/.exec(body)?.[1];
  if (dropped) return { kind: 'drop-index', body, index: dropped };
  throw new Error(`Migration ${migration}: expected CREATE or DROP INDEX CONCURRENTLY, but found: ${body}`);
}

function sectionSteps(migration: string, section: string): Step[] {
  const [, kind, body = ''] = /^(.*)\n?([\s\S]*)$/.exec(section) ?? [];
  const code = body.replace(COMMENT_LINES, '').trim();
  if (kind === 'transaction' || kind === 'chunks') return code ? [{ kind, body: body.trim() }] : [];
  if (kind !== 'concurrently') {
    throw new Error(`Migration ${migration}: a step is transaction, concurrently or chunks, not "${kind}"`);
  }
  const statements = code.split(/;\s*$/m).filter(Boolean);
  return statements.map((statement) => indexStep(migration, statement.trim()));
}

export function parseMigration(name: string, text: string): Migration {
  const sections = `transaction\n${text.replaceAll('\r\n', '\n')}`.split(/^-- step: /m);
  return {
    name,
    isBreaking: !/^-- breaking: no\s*$/m.test(text),
    steps: sections.flatMap((section) => sectionSteps(name, section)),
  };
}

/** The folder that holds prisma/migrations, or each migration's text by its name. */
export type MigrationSource = string | Record<string, string>;

export async function readMigration(source: MigrationSource, name: string): Promise<Migration> {
  if (typeof source !== 'string') return parseMigration(name, source[name] as string);
  return parseMigration(name, await readFile(join(source, 'prisma', 'migrations', name, 'migration.sql'), 'utf8'));
}

/** What a step does inside a transaction. `online` leaves out an index step, which the runner has done beforehand. */
function stepBody(step: Step, online: boolean): string {
  if (!('index' in step)) return step.body;
  if (online) return '';
  const drop = `DROP INDEX IF EXISTS ${step.index};`;
  return step.kind === 'drop-index' ? drop : `${drop}\n${step.body.replace(' CONCURRENTLY', '')};`;
}

/**
 * One step as a statement that records its progress, and does nothing unless the migration has reached that step.
 * With `online`, a `chunks` step does one chunk. Without, it does them all.
 */
export function stepStatement({ name, isBreaking, steps }: Migration, number: number, online: boolean): string {
  const step = steps[number] as Step;
  const following = number + 1 < steps.length ? number + 1 : 'NULL';
  const isReached = `name = '${name}' AND next_step = ${number}`;
  return `DO $migration$ DECLARE chunk_end bigint; BEGIN
INSERT INTO outdeck.migrations (name, breaking, next_step) VALUES ('${name}', ${isBreaking}, 0) ON CONFLICT DO NOTHING;
WHILE EXISTS (SELECT FROM outdeck.migrations WHERE ${isReached}) LOOP
${step.kind === 'chunks' ? `chunk_end := (SELECT coalesce(resume_after, 0) FROM outdeck.migrations WHERE ${isReached});` : ''}
${stepBody(step, online)}

UPDATE outdeck.migrations
SET resume_after = chunk_end, next_step = CASE WHEN chunk_end IS NULL THEN ${following} ELSE next_step END
WHERE ${isReached};${online ? '\nEXIT;' : ''}
END LOOP;
END $migration$;`;
}
