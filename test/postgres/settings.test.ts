// Settings of the server that would change what is stored, and what the server says of a value that it refuses.
import { Inserter, Selector, defineSchema, from } from '../../src';
import { describeOn, postgres, type TestDatabase } from '../support/databases';
import { attempt, collect, rowsOf, run } from '../support/jobs';

const setFor = (db: TestDatabase, ...settings: string[]) =>
  db.exec(settings.map((setting) => `ALTER DATABASE ${new URL(db.url).pathname.slice(1)} SET ${setting}`).join('; '));

const loadInto = ({ url }: TestDatabase, row: Record<string, string>) => {
  const columns = Object.keys(row).map((name) => `${name} VARCHAR(9000)`);
  return from(rowsOf(defineSchema(columns.join(', ')), [row])).to(Inserter({ database: url, table: 't' }));
};

describeOn(postgres, (kind) => {
  it('stores the same values, and on the disk, whatever the database is set to', async () => {
    const db = await kind.create();
    await db.exec(
      "CREATE TABLE t (list text[], part xml, durability text DEFAULT current_setting('synchronous_commit'))",
    );
    await setFor(
      db,
      'array_nulls = off',
      'xmloption = document',
      'synchronous_commit = off',
      'quote_all_identifiers = on',
    );
    await run(loadInto(db, { list: '{a,NULL}', part: '<a/><b/>' }));
    expect(await db.rows('SELECT list[2], part, durability FROM t')).toEqual([[null, '<a/><b/>', 'local']]);
  });

  it('reads every row that a GIN index finds', async () => {
    const db = await kind.create();
    await db.exec(
      'CREATE TABLE t AS SELECT ARRAY[1] AS tags FROM generate_series(1, 5000); CREATE INDEX ON t USING gin (tags)',
    );
    await setFor(db, 'gin_fuzzy_search_limit = 10', 'enable_seqscan = off');
    const query = 'SELECT count(*)::integer AS found FROM t WHERE tags @> ARRAY[1]';
    expect(await collect(Selector({ database: db.url, query }))).toEqual([{ found: 5000 }]);
  });

  it("keeps a timer that the URL's options ask for", async () => {
    const { url } = await kind.create();
    const query = "SELECT current_setting('statement_timeout') AS timer";
    const database = `${url}?options=-c%20statement_timeout%3D1h`;
    expect(await collect(Selector({ database, query }))).toEqual([{ timer: '1h' }]);
  });

  it('quotes only an excerpt of a long value that the server refuses', async () => {
    const db = await kind.create();
    await db.exec('CREATE TABLE t (address inet)');
    const { error } = await attempt(loadInto(db, { address: 'x'.repeat(7000) }));
    expect(error?.message).toMatch(/invalid input syntax for type inet: "x+\.\.\.x+"/);
    expect(error?.message.length).toBeLessThan(400);
  });
});
