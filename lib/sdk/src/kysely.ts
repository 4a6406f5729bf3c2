import type { Adapter } from './clients.js';
import type { Rows } from './statement.js';

export interface KyselyLike {
  readonly isTransaction: boolean;
  executeQuery(query: never): Promise<{ rows: Rows }>;
}

/** Adapts a Kysely transaction: `emit(fromKysely(trx), event)`. */
export function fromKysely(trx: KyselyLike): Adapter {
  return {
    inTransaction: trx.isTransaction,
    async run({ text, values }) {
      // What Kysely's CompiledQuery.raw builds.
      const query = { kind: 'RawNode', sqlFragments: [text], parameters: [] };
      const compiled = { sql: text, parameters: values, query, queryId: { queryId: 'outdeck' } };
      return (await trx.executeQuery(compiled as never)).rows;
    },
  };
}
