// How rows are grouped into requests and transactions, judged by what the tables hold afterwards.
import { Inserter, Update, defineProducer, defineSchema, from } from '../../src';
import { attempt, rowsOf, run } from '../support/jobs';
import { teradata, type TeradataDatabase } from './kind';

const schema = defineSchema('id INTEGER, v INTEGER');
const numbered = (count: number, first = 0) => Array.from({ length: count }, (_, at) => ({ id: first + at, v: 1 }));

let db: TeradataDatabase;
let database: string;
const ids = async (table = 't') => (await db.rows(`SELECT id FROM ${table} ORDER BY 1`)).map(Number);

beforeEach(async () => {
  db = await teradata.create();
  database = db.url;
  await db.exec('CREATE MULTISET TABLE t (id INTEGER, v INTEGER, CHECK (v > 0)) PRIMARY INDEX (id)');
});

describe.each([true, false])('with statement independence set to %s', (statementIndependence) => {
  beforeEach(() => db.system.set({ statementIndependence }));

  it.each([
    [8, true],
    [300, true],
    [300, false],
  ])('stores each good row of %i once (the source can be read again: %s)', async (count, repeatable) => {
    const bad = count - 3;
    const rows = numbered(count).with(bad, { id: bad, v: 0 });
    const source = defineProducer({ name: 'rows', schema, repeatable, rows: () => rows });
    const report = await run(from(source).to(Inserter({ database, table: 't', batchRows: 100 })), { maxRejects: 1 });
    expect(report.steps[0].targets[0]).toMatchObject({ written: count - 1, rejects: [{ place: { row: bad + 1 } }] });
    expect(await ids()).toEqual(rows.filter(({ v }) => v > 0).map(({ id }) => id));
  });

  it("runs all of a row's statements or none, for many rows", async () => {
    await db.exec('CREATE MULTISET TABLE u (id INTEGER)');
    const rows = numbered(120).with(70, { id: 70, v: 0 });
    const statements = ['INSERT INTO u VALUES (:id)', 'INSERT INTO t VALUES (:id, :v)'];
    await run(from(rowsOf(schema, rows)).to(Update({ database, statements })), { maxRejects: 1 });
    const good = rows.filter(({ v }) => v > 0).map(({ id }) => id);
    expect([await ids('u'), await ids()]).toEqual([good, good]);
  });
});

it("finds the rows that none of a row's several statements touch", async () => {
  await db.exec('INSERT INTO t VALUES (0, 9); INSERT INTO t VALUES (102, 9)');
  const statements = ['UPDATE t SET v = :v WHERE id = :id', 'DELETE FROM t WHERE id = :id + 100'];
  const report = await run(from(rowsOf(schema, numbered(3))).to(Update({ database, statements })), { maxRejects: 1 });
  expect(report.steps[0].targets[0].rejects).toMatchObject([{ code: 'MISSING_ROW', place: { row: 2 } }]);
  expect(await db.rows('SELECT id, v FROM t')).toEqual([['0', '1']]);
});

it('goes on row by row with an upsert that lacks the primary index, after other rows were written', async () => {
  const upsert = ['UPDATE t SET id = :id WHERE v = :v', 'INSERT INTO t VALUES (:id, :v)'];
  const statements = ['INSERT INTO t VALUES (:id, 9)', { sql: upsert, upsert: true, when: 'v' }];
  const rows = [
    { id: 1, v: null },
    { id: 2, v: 5 },
  ];
  await run(from(rowsOf(schema, rows)).to(Update({ database, statements })));
  expect((await db.rows('SELECT id, v FROM t ORDER BY 1, 2')).map(String)).toEqual(['1,9', '2,5', '2,9']);
});

describe('locks', () => {
  it('loads more rows in one transaction than it could lock one by one', async () => {
    db.system.set({ amps: 1 });
    const source = defineProducer({ name: 'once', schema, rows: () => numbered(26_000) });
    await run(from(source).to(Inserter({ database, table: 't', commitRows: 30_000 })));
    expect(await db.rows('SELECT COUNT(*) FROM t')).toEqual([['26000']]);
  });

  it('locks the table and tries again on a system that allows fewer locks', async () => {
    db.system.set({ rowLocksPerAmp: 5 });
    await run(from(rowsOf(schema, numbered(60))).to(Update({ database, table: 't', key: ['id'], commitRows: 30 })));
    expect(await ids()).toEqual(numbered(60).map(({ id }) => id));
  });

  it('leaves one set of rows after two runs that replace them at once', async () => {
    const written = [0, 1].map(() => {
      let resolve = (): void => undefined;
      return { done: new Promise<void>((given) => (resolve = given)), resolve };
    });
    const replace = (number: number) => {
      async function* rows() {
        yield* numbered(4, 10 * number);
        written[number].resolve();
        await written[1 - number].done;
      }
      const source = defineProducer({ name: `rows ${number}`, schema, repeatable: true, rows });
      return attempt(from(source).to(Inserter({ database, table: 't', mode: 'replace', batchRows: 1 })));
    };
    const reports = await Promise.all([replace(0), replace(1)]);
    expect(reports.map(({ exitCode }) => exitCode)).toContain(0);
    expect(['0,1,2,3', '10,11,12,13']).toContain(String(await ids()));
  });
});
