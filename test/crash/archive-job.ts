// A job whose second step deletes what the first has read, so that a wrong restart loses rows for good.
import { DDL, DataConnector, Inserter, Selector, defineJob, defineSchema, from, z } from 'lobport';

const schema = defineSchema('id INTEGER, note VARCHAR(40), body BLOB(4M) AS DEFERRED BY NAME');

export default defineJob({
  name: 'archive',
  variables: { source: z.string(), target: z.string() },
  steps: ({ source, target }) => [
    from(Selector({ schema, database: source, table: 'a' })).to(
      Inserter({ database: target, table: 'a', create: true, batchRows: 5, commitRows: 10 }),
    ),
    DDL({ database: source, statements: ['DELETE FROM b', 'DELETE FROM a'] }),
    from(Selector({ schema, database: target, table: 'a' })).to(DataConnector.consumer({ fileName: 'a.csv' })),
  ],
});
