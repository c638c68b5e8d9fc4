import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { copy } from '../../src';
import { copied, refused } from '../copy/support';
import { describeEachDatabase } from '../support/databases';
import { scratch } from '../support/scratch';
import { lines, sqliteWith } from './support';

const TABLE = 'CREATE TABLE t (id INTEGER PRIMARY KEY, v)';
const QUOTED = 'SELECT quote(v) FROM t ORDER BY id';

it('keeps the classes in an export, and in the rows that are added to it', async () => {
  const source = await sqliteWith(`${TABLE}; INSERT INTO t VALUES (1, '12345'), (2, 0)`);
  const [file, target] = [join(scratch().folder, 't.csv'), await sqliteWith('')];
  await copied(source.url, file, { table: 't' });
  await source.exec("INSERT INTO t VALUES (3, '7')");
  await copied(source.url, file, { query: 'SELECT * FROM t WHERE id = 3', mode: 'append' });
  await copied(file, target.url);
  expect(await lines(target, QUOTED)).toEqual(["'12345'", '0', "'7'"]);
});

it('adds only the content to a file that has no schema beside it', async () => {
  const source = await sqliteWith(`${TABLE}; INSERT INTO t VALUES (1, '12345'), (2, 0)`);
  const file = scratch().write('t.csv', 'id,v\n');
  await copied(source.url, file, { table: 't', mode: 'append' });
  expect(readFileSync(file, 'utf8')).toBe('id,v\n1,12345\n2,0\n');
});

it.each([
  ['5', "'007'"],
  ['5', "'7'"],
  ["'a'", "X'4142'"],
  ["X'4142'", "'a'"],
])('refuses to add to an export of %s the value %s', async (first, later) => {
  const source = await sqliteWith(`${TABLE}; INSERT INTO t VALUES (1, ${first})`);
  const [file, target] = [join(scratch().folder, 't.csv'), await sqliteWith('')];
  await copied(source.url, file, { table: 't' });
  await source.exec(`INSERT INTO t VALUES (2, ${later})`);
  const failure = await refused(source.url, file, { query: 'SELECT * FROM t WHERE id = 2', mode: 'append' });
  expect(failure).toMatchObject({ exitCode: 12, code: 'VALUE_WOULD_CHANGE' });
  await copied(source.url, file, { table: 't', mode: 'replace' });
  await copied(file, target.url);
  expect(await lines(target, QUOTED)).toEqual([first, later]);
});

describeEachDatabase((kind) => {
  it('respells the text of a staging table as a number, and not that of a column with no type', async () => {
    const source = await sqliteWith(`CREATE TABLE t (id INTEGER PRIMARY KEY, v, w VARCHAR(9));
      INSERT INTO t VALUES (1, '5', '007'), (2, '007', '1'), (3, '+1', '1'), (4, '1.50', '1'), (5, 6, '+2')`);
    const target = await kind.create();
    await target.exec('CREATE TABLE t (id integer PRIMARY KEY, v double precision, w integer)');
    const options = { table: 't', mode: 'replace', maxRejects: 9, rejectDirectory: scratch().folder } as const;
    const stored = (): Promise<string[]> => lines(target, 'SELECT id, CAST(v * 10 AS integer), w FROM t ORDER BY id');

    expect(await copy(source.url, target.url, { ...options, query: 'SELECT * FROM t WHERE id < 5' })).toMatchObject({
      rejected: 3,
    });
    expect(await stored()).toEqual(['1,50,7']);
    await copied(source.url, target.url, { ...options, query: 'SELECT id, CAST(v AS REAL) AS v, w FROM t' });
    expect(await stored()).toEqual(['1,50,7', '2,70,1', '3,10,1', '4,15,1', '5,60,2']);
  });

  it('refuses such text in a column of mixed classes', async () => {
    const source = await sqliteWith(`${TABLE}; INSERT INTO t VALUES (1, 5), (2, '007')`);
    const target = await kind.create();
    await target.exec('CREATE TABLE t (id integer PRIMARY KEY, v bigint)');
    expect(JSON.stringify(await refused(source.url, target.url, { mode: 'upsert' }))).toMatch(/007.*does not fit/);
    expect(await lines(target, 'SELECT * FROM t WHERE id = 2')).toEqual([]);
  });
});
