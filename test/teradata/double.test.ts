// The double punishes each mistake that an adapter could make. Otherwise passing on it would mean little.
import { connect, teradata, type Direct, type TeradataDatabase } from './kind';

let db: TeradataDatabase;
let direct: Direct;
let run: Direct['run'];

beforeEach(async () => {
  db = await teradata.create();
  await db.exec('CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, c CLOB(50000), b BLOB(3))');
  direct = connect(db.url);
  ({ run } = direct);
});

function withSwitches(switches: object): string {
  db.system.set(switches);
  return db.url;
}

it.each([
  [true, [[1], [2]]],
  [false, []],
])('with statement independence set to %s, keeps %j of a batch with a bad row', (statementIndependence, kept) => {
  const { cursor } = connect(withSwitches({ statementIndependence }));
  expect(() => cursor.executemany('INSERT INTO t (id) VALUES (?)', [[1n], [1n], [2n]])).toThrow('2801');
  expect(run('SELECT id FROM t ORDER BY 1')).toEqual(kept);
});

it('iterates only a single statement', () => {
  expect(() => direct.cursor.executemany('DELETE FROM t WHERE id = ?; SELECT 1', [[1n], [2n]])).toThrow('single');
});

it('refuses parameters that are unknown or not strings', () => {
  for (const wrong of [{ port: '1' }, { dbs_port: 1025 }, { tmode: 'ansi' }])
    expect(() => connect(db.url, wrong as never)).toThrow();
});

it('refuses wrong binds', () => {
  expect(() => run('INSERT INTO t (id) VALUES (?)', [true])).toThrow('cannot be bound');
  expect(() => direct.cursor.executemany('INSERT INTO t (id) VALUES (?)', [[1], [2n]])).toThrow('both');
  expect(() => direct.cursor.executemany('INSERT INTO t (id) VALUES (?)', [])).toThrow('empty');
  expect(() => run('INSERT INTO t (id, b) VALUES (1, ?)', [null])).toThrow('3532');
  expect(() => run('INSERT INTO t (id, c) VALUES (1, ?)', ['😀'])).toThrow('6705');
});

it('changes values without a word', () => {
  run('INSERT INTO t VALUES (1, ?, ?)', ['€'.repeat(40_000), Uint8Array.of(1, 2, 3)]);
  const [[whole, asVarchar, bytes, padded]] = run(
    "SELECT c, CAST(c AS VARCHAR(32000)), CAST(b AS VARBYTE(1)), CAST('a' AS CHAR(2)) FROM t",
  ) as string[][];
  expect([whole.length, asVarchar.length, bytes.length, padded]).toEqual([32_000, 21_333, 1, 'a     ']);
  expect(() => run('SELECT CAST(c AS VARCHAR(1)) FROM t')).toThrow('3996');

  const careless = connect(db.url, { tmode: 'DEFAULT', teradata_values: 'true' });
  const sql = "SELECT CAST(c AS VARCHAR(1)), CAST('9007199254740993' AS DECIMAL(20)) FROM t";
  expect(careless.run(sql)).toEqual([['€', 2 ** 53]]);
});

it('undoes the transaction after an error in TERA mode, and allows nothing after DDL', () => {
  const tera = connect(db.url, { tmode: 'TERA' });
  tera.connection.autocommit = false;
  tera.run('INSERT INTO t (id) VALUES (1)');
  expect(() => tera.run('INSERT INTO t (id) VALUES (1)')).toThrow('2801');
  expect(tera.run('SELECT id FROM t')).toEqual([]);
  tera.run('DROP TABLE t');
  expect(() => tera.run('SELECT 1')).toThrow('3932');
  tera.close();
  expect(run('SELECT id FROM t')).toEqual([]);
});

it('applies part of an oversized batch', () => {
  direct = connect(withSwitches({ statementIndependence: false }));
  const rows = Array.from({ length: 50 }, (_, id) => [BigInt(id % 49), 'x'.repeat(30_000)]);
  expect(() => direct.cursor.executemany('INSERT INTO t (id, c) VALUES (?, ?)', rows)).toThrow('2801');
  expect(run('SELECT COUNT(*) FROM t')).toEqual([['33']]);
});

it('limits open responses, and ends a locator with its result', () => {
  run("INSERT INTO t (id, c) VALUES (1, 'a')");
  const [[locator]] = run('{fn teradata_lobselect(S)}SELECT c FROM t');
  expect(() => run('{fn teradata_parameter(1, LOCATOR(CLOB))}SELECT ?', [locator])).toThrow('5766');
  for (let open = 0; open < 16; open++) direct.connection.cursor().execute('SELECT 1');
  expect(() => run('SELECT 1')).toThrow('3130');
  direct.close();
  expect(() => run('SELECT 1')).toThrow('closed');
  expect(db.system.requests().at(-1).text).toBe('LOGOFF with 16 open cursors');
});

it('cancels only an asynchronous request', async () => {
  direct.connection.autocommit = false;
  direct.connection.cancel();
  run('INSERT INTO t (id) VALUES (1)');
  const request = direct.cursor.executeAsync('SELECT 1');
  direct.connection.cancel();
  await expect(request).rejects.toThrow('3110');
  expect(run('SELECT id FROM t')).toEqual([]);
});

it('keeps LOBs out of CASE, and a locator to its own connection', () => {
  run("INSERT INTO t (id, c) VALUES (1, 'a')");
  expect(() => run('SELECT CASE WHEN id = 1 THEN c END FROM t')).toThrow('CASE');
  expect(run("SELECT c || 'b', b || b FROM t")).toEqual([['ab', null]]);
  const [[locator]] = run('{fn teradata_lobselect(S)}SELECT c FROM t');
  expect(() => connect(db.url).run('{fn teradata_parameter(1, LOCATOR(CLOB))}SELECT ?', [locator])).toThrow('5766');
});

it('keeps LOBs out of FastLoad and FastExport', () => {
  expect(() => run('{fn teradata_require_fastload}INSERT INTO t (id) VALUES (?)', [1n])).toThrow('LOB');
  expect(() => run('{fn teradata_require_fastexport}SELECT c FROM t')).toThrow('LOB');
});
