import fs from 'node:fs';
import { Export, Inserter, Lob, Selector, Update, defineSchema, from } from '../../src';
import { PIECE_BYTES } from '../../src/databases/teradata/staging';
import { attempt, collect, rowsOf, run } from '../support/jobs';
import { scratch, seededBytes, sha256 } from '../support/scratch';
import { teradata, type TeradataDatabase } from './kind';

let db: TeradataDatabase;
let database: string;
const requests = (pattern = /./): string[] =>
  db.system
    .requests()
    .map(({ text }) => text)
    .filter((text) => pattern.test(text));
const load = (columns: string, rows: object[], options = {}) =>
  from(rowsOf(defineSchema(columns), rows)).to(Inserter({ database, table: 't', create: true, ...options }));

beforeEach(async () => {
  db = await teradata.create();
  database = db.url;
});

describe('LOBs', () => {
  it('moves values that the driver cannot hold in pieces, with no key, and splits no character', async () => {
    // The odd start puts a character across the end of each piece, both ways.
    const text = `x${'😀'.repeat(PIECE_BYTES / 4 + 1000)}`;
    const bytes = seededBytes(21 * 1024 * 1024);
    const { at } = scratch({ text, bytes });
    const row = { id: 1, c: Lob.fromFile(at('text')), b: Lob.fromFile(at('bytes')) };
    await run(load('id INTEGER, c CLOB AS DEFERRED BY NAME, b BLOB AS DEFERRED BY NAME', [row]));
    expect(requests(/\|\| \?/)).toHaveLength(2);
    const [{ c, b }] = await collect(Selector({ database, table: 't' }));
    expect([c, b].map((value) => sha256(value as Buffer))).toEqual([text, bytes].map(sha256));
  });

  it('makes no round trip for a row or for a small LOB', async () => {
    const rows = Array.from({ length: 3000 }, (_, id) => ({ id, c: 'é'.repeat(100), b: seededBytes(300, id) }));
    rows[1500].b = seededBytes(70_000);
    const columns = 'id INTEGER PRIMARY KEY, c CLOB AS DEFERRED BY NAME, b BLOB AS DEFERRED BY NAME';
    await run([load(columns, rows), from(rowsOf(defineSchema(columns), rows)).to(Update({ database, table: 't' }))]);
    expect(await collect(Selector({ database, table: 't', schema: defineSchema(columns) }))).toHaveLength(3000);
    expect(requests(/DEFERRED LOB/)).toHaveLength(2);
    expect(requests(/LOCATOR/)).toHaveLength(2);
    expect(requests(/(INTO|UPDATE|FROM) "\w+"\."t"/).length).toBeLessThan(20);
    expect(requests().length).toBeLessThan(200);
    expect(new Set(requests(/LOGOFF/))).toEqual(new Set(['LOGOFF with 0 open cursors']));
  });

  it.each([
    ['id INTEGER PRIMARY KEY, v BLOB(9)', Buffer.of(1, 2, 3)],
    ['id INTEGER PRIMARY KEY, v CLOB(50000)', 'x'.repeat(40_000)],
    ['id INTEGER, v CLOB(50000)', 'x'.repeat(40_000)],
    ['id INTEGER, v BLOB(70000)', seededBytes(70_000)],
  ])('keeps nothing if a stored length differs, in (%s)', async (columns, v) => {
    db.system.set({ spoilsLobs: true });
    const report = await attempt(load(columns, [{ id: 1, v }]));
    expect(report).toMatchObject({ exitCode: 12, error: { code: 'LOB_LENGTH_DIFFERS' } });
    expect(await db.tables()).not.toContain('t');
  });

  it('names the row whose file has shrunk', async () => {
    const path = scratch().write('b', seededBytes(2_000_000));
    const b = Lob.fromFile(path);
    fs.truncateSync(path, 5);
    const report = await attempt(
      load('id INTEGER, b BLOB AS DEFERRED BY NAME', [
        { id: 1, b: null },
        { id: 2, b },
      ]),
    );
    expect(report.error).toMatchObject({ code: 'LOB_FILE_CHANGED', place: { row: 2, column: 'b' } });
  });

  it('reads the LOBs of an ordered query', async () => {
    await run(
      load(
        'id INTEGER, c CLOB(9)',
        [2, 3, 1].map((id) => ({ id, c: `c${id}` })),
      ),
    );
    const query = 'LOCKING ROW FOR ACCESS SELECT c AS body FROM t ORDER BY id DESC;';
    expect(await collect(Selector({ database, query }))).toEqual([{ body: 'c3' }, { body: 'c2' }, { body: 'c1' }]);
  });

  it('never returns a VARCHAR that was cut on its way in or out', async () => {
    await db.exec('CREATE TABLE t (id INTEGER, v VARCHAR(64000) CHARACTER SET LATIN)');
    const rows = [{ id: 1, v: 'é'.repeat(40_000) }];
    await run(load('id INTEGER, v VARCHAR(64000 CHARACTERS)', rows));
    expect(await collect(Selector({ database, table: 't' }))).toEqual(rows);
    await expect(collect(Export({ database, table: 't' }))).rejects.toThrow('VALUE_TOO_LONG');
  });
});

describe('types', () => {
  it('keeps XML of any size, and JSON of either character set', async () => {
    await db.exec('CREATE TABLE t (id INTEGER, x XML, u JSON(9) CHARACTER SET UNICODE, l JSON(9) CHARACTER SET LATIN)');
    const rows = [
      { id: 1, x: '<a>日本</a>', u: '"日本"', l: '"é"' },
      { id: 2, x: `<a>${'日'.repeat(70_000)}</a>`, u: null, l: null },
      { id: 3, x: null, u: null, l: null },
    ];
    await run(load('id INTEGER, x CLOB(300000), u VARCHAR(20), l VARCHAR(20)', rows));
    expect(await db.rows('SELECT id, x, u, l FROM t ORDER BY 1')).toEqual(
      rows.map(({ id, x, u, l }) => [String(id), x, u, l]),
    );
    const schema = defineSchema('id INTEGER, x CLOB(300000), u CLOB(20), l CLOB(20)');
    expect(await collect(Selector({ database, schema, query: 'SELECT * FROM t ORDER BY id' }))).toEqual(rows);
  });

  it('refuses to load numbers that an identity column would replace', async () => {
    await db.exec('CREATE TABLE t (n INTEGER GENERATED ALWAYS AS IDENTITY, v INTEGER)');
    const report = await attempt(load('n INTEGER, v INTEGER', [{ n: 7, v: 1 }]));
    expect(report.error).toMatchObject({ code: 'VALUE_WOULD_CHANGE', place: { column: 'n' } });
    expect(await db.rows('SELECT n FROM t')).toEqual([]);
  });

  it('copies a table with its own types, intervals and periods included', async () => {
    const types = [
      ...['CHAR(3) CHARACTER SET LATIN', 'CLOB(9) CHARACTER SET LATIN', 'BYTE(2)', 'NUMBER', 'NUMBER(9,2)', 'JSON(50)'],
      ...['INTERVAL YEAR(4) TO MONTH', 'INTERVAL SECOND(3,2)', 'PERIOD(DATE)', 'PERIOD(TIMESTAMP(1) WITH TIME ZONE)'],
    ];
    const values = [
      ...['é  ', 'ü', Buffer.of(1, 0), '0.5', '1.25', '{"a": 1}', '-2024-11', '123.45', '2024-01-01,2024-02-01'],
      '2024-01-01 10:00:00.5+05:45,2024-01-02 10:00:00.0+05:45',
    ];
    await db.exec(`CREATE TABLE t (${types.map((type, at) => `c${at} ${type}`).join(', ')})`);
    const row = Object.fromEntries(values.map((value, at) => [`c${at}`, value]));
    const nulls = Object.fromEntries(values.map((_, at) => [`c${at}`, null]));
    const asText = values.map((value, at) => `c${at} ${typeof value === 'string' ? 'VARCHAR' : 'VARBYTE'}(60)`);
    await run([
      load(asText.join(', '), [row, nulls]),
      from(Selector({ database, table: 't' })).to(Inserter({ database, table: 'twin', create: true })),
    ]);
    const [definition] = requests(/^CREATE MULTISET TABLE "twin"/);
    types.forEach((type, at) => expect(definition).toContain(`"c${at}" ${type}`));
    expect(await collect(Selector({ database, query: 'SELECT * FROM twin ORDER BY c3 DESC' }))).toEqual([row, nulls]);
  });

  it.each([
    ['VARCHAR(9) CHARACTER SET LATIN', '日本', 'ROW_REFUSED'],
    ['VARCHAR(2) CHARACTER SET UNICODE', '😀 ', 'VALUE_TOO_LONG'],
    ['CLOB', 'a\uFFFF', 'VALUE_WOULD_CHANGE'],
    ['VARCHAR(9) UPPERCASE', 'abc', 'VALUE_WOULD_CHANGE'],
    ['JSON(9)', '', 'VALUE_WOULD_CHANGE'],
    ['BYTE(4)', 'ab', 'VALUE_WOULD_CHANGE'],
    ['FLOAT', 'NaN', 'VALUE_WOULD_CHANGE'],
    ['NUMBER', `0.${'1'.repeat(39)}`, 'VALUE_WOULD_CHANGE'],
    ['DATE', '0044-03-15 BC', 'VALUE_WOULD_CHANGE'],
    ['TIME(0)', '24:00:00', 'VALUE_WOULD_CHANGE'],
    ['TIMESTAMP(0) WITH TIME ZONE', '2024-01-01 00:00:00+15:00', 'VALUE_WOULD_CHANGE'],
    ['INTERVAL SECOND(2,1)', '1.25', 'INVALID_VALUE'],
    ['PERIOD(TIME(0))', '10:00:00.5,11:00:00', 'VALUE_WOULD_CHANGE'],
  ])('refuses to put into %s the value %j', async (type, v, code) => {
    await db.exec(`CREATE TABLE t (id INTEGER, v ${type})`);
    const report = await run(
      load('id INTEGER, v VARCHAR(60)', [
        { id: 1, v: null },
        { id: 2, v },
      ]),
      { maxRejects: 1 },
    );
    expect(report.steps[0].targets[0]).toMatchObject({ written: 1, rejects: [{ code, place: { row: 2 } }] });
  });

  it('binds each type so that nothing passes through a float, and leaves an identity column to the table', async () => {
    await db.exec(
      'CREATE TABLE t (n INTEGER GENERATED ALWAYS AS IDENTITY, i BIGINT, d DATE, x DECIMAL(20,2), b VARBYTE(4))',
    );
    const row = { i: 2n ** 60n + 1n, d: '2024-02-29', x: '123456789012345678.91', b: null };
    await run(load('i BIGINT, d DATE, x DECIMAL(20,2), b VARBYTE(4)', [row]));
    expect(requests(/INSERT INTO "\w+"\."t"/)).toEqual([
      '{fn teradata_parameter(1, BIGINT)}{fn teradata_parameter(2, INTEGER)}{fn teradata_parameter(4, VARBYTE(4))}' +
        `INSERT INTO "${db.name}"."t" ("i", "d", "x", "b") VALUES (?, CAST(? AS DATE), CAST(? AS DECIMAL(20,2)), ?)`,
    ]);
    expect(await collect(Selector({ database, table: 't' }))).toEqual([{ ...row, n: 1 }]);
  });
});

describe('Update', () => {
  const schema = defineSchema('id INTEGER, v VARCHAR(5)');
  const rows = [
    { id: 1, v: 'a' },
    { id: 2, v: null },
    { id: 1, v: 'b' },
  ];

  it('upserts row by row, and says so, where the key is not the primary index', async () => {
    await db.exec('CREATE MULTISET TABLE t (id INTEGER, v VARCHAR(5)) NO PRIMARY INDEX');
    const report = await run(from(rowsOf(schema, rows)).to(Update({ database, table: 't', key: ['id'] })));
    expect(report).toMatchObject({ exitCode: 0, findings: [{ code: 'ROW_BY_ROW' }] });
    expect(await db.rows('SELECT id, v FROM t ORDER BY 1')).toEqual([
      ['1', 'b'],
      ['2', null],
    ]);
  });

  it('does not go on row by row after a failure that undid earlier rows', async () => {
    await db.exec('CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, v VARCHAR(5))');
    db.system.inject(/ELSE INSERT/, 3156, 1);
    const report = await attempt(from(rowsOf(schema, rows)).to(Update({ database, table: 't', batchRows: 2 })));
    expect(report).toMatchObject({ exitCode: 12, error: { message: expect.stringContaining('3156') } });
    expect(await db.rows('SELECT id FROM t')).toEqual([]);
  });

  it("runs all of a row's statements or none", async () => {
    await db.exec('CREATE TABLE t (id INTEGER); CREATE TABLE u (id INTEGER NOT NULL PRIMARY KEY)');
    const statements = ['INSERT INTO t VALUES (:id)', { sql: ['INSERT INTO u VALUES (:id)'], when: 'v' }];
    const report = await run(from(rowsOf(schema, rows)).to(Update({ database, statements })), { maxRejects: 1 });
    expect(report).toMatchObject({ written: 2, rejected: 1 });
    expect([await db.rows('SELECT id FROM t ORDER BY 1'), await db.rows('SELECT id FROM u')]).toEqual([
      [['1'], ['2']],
      [['1']],
    ]);
  });

  it('does not guess where the driver gives one count for a batch', async () => {
    await db.exec('CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, v VARCHAR(5)); INSERT INTO t VALUES (1, NULL)');
    db.system.set({ countsEachRow: false });
    const report = await attempt(from(rowsOf(schema, rows)).to(Update({ database, table: 't', mode: 'update' })));
    expect(report.error?.code).toBe('UNEXPECTED_BEHAVIOUR');
    expect(await db.rows('SELECT v FROM t')).toEqual([[null]]);
  });
});

it('reads each row once in splits by the row hash', async () => {
  const rows = Array.from({ length: 200 }, (_, id) => ({ id }));
  await run(load('id INTEGER PRIMARY KEY', rows));
  const read = await collect(Selector({ database, table: 't', where: 'id < 50 OR id >= 100', instances: 3 }));
  expect(read.toSorted((a, b) => Number(a.id) - Number(b.id))).toEqual(rows.filter(({ id }) => id < 50 || id >= 100));
  expect(requests(/HASHROW/)).toHaveLength(3);
});
