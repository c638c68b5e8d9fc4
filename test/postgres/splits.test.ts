import { DataConnector, Export, from } from '../../src';
import { Connection } from '../../src/databases/postgres/connection';
import { describeOn, postgres } from '../support/databases';
import { run } from '../support/jobs';
import { scratch } from '../support/scratch';

describeOn(postgres, (kind) => {
  it('tries again where the connection that made the snapshot is lost before another has taken it', async () => {
    const db = await kind.create();
    await db.exec(
      "CREATE TABLE t AS SELECT id, repeat('x', 1000)::varchar(1000) AS note FROM generate_series(1, 10000) id",
    );
    const open = Connection.open.bind(Connection);
    const opening = jest.spyOn(Connection, 'open').mockImplementationOnce(open);
    opening.mockImplementationOnce(async (...request) => {
      const others = 'pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()';
      await db.exec(`SELECT pg_terminate_backend(pid, 10000) FROM ${others}`);
      return open(...request);
    });
    const step = from(Export({ database: db.url, table: 't' })).to(
      DataConnector.consumer({ fileName: scratch().at('t.csv') }),
    );
    const report = await run(step).finally(() => opening.mockRestore());
    expect(report.steps).toMatchObject([{ written: 10_000, retries: 1 }]);
  });
});
