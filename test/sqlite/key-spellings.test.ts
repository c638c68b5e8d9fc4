import { Update, copy, defineSchema, from, verify } from '../../src';
import { copied, refused } from '../copy/support';
import { describeEachDatabase, describeOn, postgres } from '../support/databases';
import { rowsOf, run } from '../support/jobs';
import { scratch } from '../support/scratch';
import { lines, load, sqliteWith } from './support';

const upsert = { table: 't', mode: 'upsert' } as const;
const QUOTED = 'SELECT quote(k), v FROM t ORDER BY v';

it.each([
  ['DATETIME', "'2024-01-01T10:00:00'", '2024-01-01T10:00:00'],
  ['DATETIME', "'2024-01-01 10:00:00.000000'", '2024-01-01 10:00:00'],
  ['DATETIME', "'2024-01-01'", '2024-01-01'],
  ['DATE', "'2024/1/31'", '2024/1/31'],
  ['TIME', "'10:00:00'", '10:00:00.000000'],
  ['DECIMAL_TEXT', "'1.50'", '1.5'],
  ['DECIMAL_TEXT', "'1.5'", '1.50'],
  ['BOOLEAN', "'t'", 't'],
  ['', '1', '1'],
  ['', "'1'", '1'],
  ['', '1.5', '1.5'],
])('finds the row whose %s key is %s by %s', async (declared, stored, given) => {
  const db = await sqliteWith(`CREATE TABLE t (k ${declared} PRIMARY KEY, v INT); INSERT INTO t VALUES (${stored}, 1)`);
  expect((await load(db, ['k,v', `${given},2`], { ...upsert, verify: true })).exitCode).toBe(0);
  expect(await lines(db, QUOTED)).toEqual([`${stored},2`]);
});

it('goes by the whole key, and by the rows of the same run', async () => {
  const db = await sqliteWith(`CREATE TABLE t (d TEXT, k TIME, v INT, PRIMARY KEY (d, k));
    INSERT INTO t VALUES ('a', '10:00', 0), ('b', '10:00:00.0', 0)`);
  await load(db, ['d,k,v', 'a,10:00,1', 'b,10:00,2', 'c,11:00:00.50,0', 'c,11:00:00.5,3'], upsert);
  expect(await lines(db, 'SELECT * FROM t ORDER BY v')).toEqual(['a,10:00,1', 'b,10:00:00.0,2', 'c,11:00:00.50,3']);
});

it('keeps other text apart in a column with no type, and refuses a key that the table has twice', async () => {
  const db = await sqliteWith("CREATE TABLE t (k PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), ('1', 2), (2, 3)");
  expect((await load(db, ['k,v', '1,9', '02,4', '2.0,5'], upsert)).rejected).toEqual(['AMBIGUOUS_KEY']);
  expect(await lines(db, QUOTED)).toEqual(['1,1', "'1',2", '2,3', "'02',4", "'2.0',5"]);
});

it("finds a row by its key's value in statements of the user's", async () => {
  const db = await sqliteWith("CREATE TABLE t (k TIME PRIMARY KEY, v INT); INSERT INTO t VALUES ('10:00:00', 1)");
  const sql = ['UPDATE t SET v = :v WHERE k = :k', 'INSERT INTO t VALUES (:k, :v)'];
  const source = rowsOf(defineSchema('k TIME(6), v INTEGER'), [{ k: '10:00:00.000000', v: 2 }]);
  await run(from(source).to(Update({ database: db.url, statements: [{ sql, upsert: true }] })));
  expect(await lines(db, QUOTED)).toEqual(["'10:00:00',2"]);
});

it('keeps every spelling between two columns that are declared alike', async () => {
  const table = 'CREATE TABLE t (k TIME PRIMARY KEY, v INT)';
  const source = await sqliteWith(`${table}; INSERT INTO t VALUES ('10:00:00', 1), ('10:00:00.0', 2)`);
  const target = await sqliteWith(table);
  await copied(source.url, target.url, upsert);
  expect(await lines(target, QUOTED)).toEqual(await lines(source, QUOTED));
});

describeOn(postgres, (kind) => {
  it("gives a key that keeps its spelling the source's", async () => {
    const db = await kind.create();
    await db.exec('CREATE TABLE t (k numeric PRIMARY KEY, v integer); INSERT INTO t VALUES (1.0, 1)');
    await load(db, ['k,v', '1.00,2'], upsert);
    expect(await lines(db, 'SELECT * FROM t')).toEqual(['1.00,2']);
  });
});

describeEachDatabase((kind) => {
  it.each([
    ['TEXT', "'007'", "'7'", 'integer'],
    ['DECIMAL_TEXT', "'1.5'", "'1.50'", 'numeric(5,2)'],
    ...(kind.name === 'sqlite' ? [] : [['', '1', "'1'", 'text']]),
  ])('lets no %s key %s be overwritten by %s in a column of %s', async (declared, first, second, type) => {
    const source = await sqliteWith(`CREATE TABLE t (k ${declared} PRIMARY KEY, v INT);
      INSERT INTO t VALUES (${first}, 1), (${second}, 2), (9, 3)`);
    const target = await kind.create();
    await target.exec(`CREATE TABLE t (k ${type} PRIMARY KEY, v integer)`);
    const once = { ...upsert, batchRows: 1, commitRows: 1 };
    expect(await refused(source.url, target.url, once)).toMatchObject({ exitCode: 12 });
    const resumed = await copy(source.url, target.url, { ...once, maxRejects: 1, rejectDirectory: scratch().folder });
    expect(resumed.steps[0].targets[0].rejects).toMatchObject([{ code: 'DUPLICATE_KEY' }]);
    expect(await lines(target, 'SELECT v FROM t ORDER BY v')).toEqual(['1', '3']);

    await target.exec('UPDATE t SET v = 2 WHERE v = 1');
    const compared = await verify(source.url, target.url, { table: 't', upserted: true });
    expect(compared).toMatchObject({ equal: false, matching: 2, missing: 1 });
  });

  it('gives advice that works for a NULL in the key', async () => {
    const table = 'CREATE TABLE t (a integer, b integer, v integer, PRIMARY KEY (a, b))';
    const source = await sqliteWith(`${table}; INSERT INTO t VALUES (1, NULL, 1)`);
    const target = await kind.create();
    const failure = JSON.stringify(await refused(source.url, target.url, { ...upsert, key: ['a', 'b'] }));
    expect(failure).toMatch(/part of the key.*--mode replace and no --key/);
    await copied(source.url, target.url, { table: 't', mode: 'replace' });
    expect(await target.rows('SELECT * FROM t')).toEqual([['1', null, '1']]);
  });
});
