import fs from 'node:fs';
import { DataConnector, Inserter, Selector, defineSchema, from, type Row, type Schema } from '../../src';
import type { DatabaseKind, TestDatabase } from '../support/databases';
import { attempt, collect, rowsOf, run } from '../support/jobs';
import { scratch, seededBytes, sha256 } from '../support/scratch';

const MODES = ['', 'AS DEFERRED BY NAME'];

const byId = (rows: Row[]) => rows.toSorted((a, b) => Number(a.id) - Number(b.id));
const hashed = (rows: readonly object[]) =>
  rows.map((row) =>
    Object.values(row).map((value) => (value === null || typeof value === 'number' ? value : sha256(value))),
  );

/** Loads rows into a table, exports that to a file, and loads the file into a second table, which it reads. */
async function roundTrip(db: TestDatabase, schema: Schema, rows: readonly object[]): Promise<Row[]> {
  const file = { fileName: scratch().at('rows.csv'), header: true };
  const database = db.url;
  await run([
    from(rowsOf(schema, rows)).to(Inserter({ database, table: 'first', create: true })),
    from(Selector({ database, table: 'first', schema })).to(DataConnector.consumer(file)),
    from(DataConnector.producer({ ...file, schema })).to(Inserter({ database, table: 'second', create: true })),
  ]);
  return byId(await collect(Selector({ database, table: 'second', schema })));
}

/** No value changes on its way into a database, out to a file, and in again. */
export function valueConformance(kind: DatabaseKind) {
  let db: TestDatabase;
  beforeEach(async () => {
    db = await kind.create();
  });

  describe.each(MODES)('LOBs %s', (mode) => {
    const schema = defineSchema(`id INTEGER PRIMARY KEY, body CLOB(20M) ${mode}, scan BLOB(20M) ${mode}`);

    it('keeps values of every size, in one batch', async () => {
      const sizes = [0, 1, 2048, 63_999, 64_000, 64_001, 999_999, 1_000_001, 10_000_000];
      const rows = sizes.map((size, id) => ({
        id,
        body: seededBytes(size).toString('base64').slice(0, size),
        scan: seededBytes(size),
      }));
      expect(hashed(await roundTrip(db, schema, rows))).toEqual(hashed(rows));
      const stored = await db.rows('SELECT "id", "body", "scan" FROM "second" ORDER BY 1');
      expect(hashed(stored.map(([id, ...lobs]) => [Number(id), ...lobs]))).toEqual(hashed(rows));
    });

    it('tells NULL from empty, a space, the word NULL and a zero', async () => {
      const rows = [null, '', ' ', 'NULL', '0'].map((body, id) => ({
        id,
        body,
        scan: body === null ? null : Buffer.from(body),
      }));
      rows.push({ id: 9, body: '\\N', scan: Buffer.of(0) });
      expect(hashed(await roundTrip(db, schema, rows))).toEqual(hashed(rows));
    });

    it('keeps every byte value, and bytes that look like hex', async () => {
      const scans = [
        Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)),
        Buffer.from('deadbeef'),
        Buffer.from('\\x00ff'),
      ];
      const rows = scans.map((scan, id) => ({ id, body: null, scan }));
      expect(await roundTrip(db, schema, rows)).toEqual(rows);
    });

    it('keeps line ends, quotes, delimiters, backslashes and wide characters in text', async () => {
      const bodies = [
        'a\nb\r\nc\rd "quoted", and\n\\.\nthen\\',
        '\\.',
        '\uFEFFmarked',
        'aé€😀'.repeat(300_000),
        ' padded ',
        '\r',
      ];
      const rows = bodies.map((body, id) => ({ id, body, scan: null }));
      expect(hashed(await roundTrip(db, schema, rows))).toEqual(hashed(rows));
    });
  });

  it('keeps zero and false apart from NULL', async () => {
    const schema = defineSchema('id INTEGER, digit VARCHAR(1), amount INTEGER, flag BOOLEAN, ratio FLOAT');
    const rows = [
      { id: 1, digit: '0', amount: 0, flag: false, ratio: 0 },
      { id: 2, digit: null, amount: null, flag: null, ratio: null },
      { id: 3, digit: '', amount: -2147483648, flag: true, ratio: 0.1 + 0.2 },
    ];
    expect(await roundTrip(db, schema, rows)).toEqual(rows);
  });

  it('keeps every digit of a number, and the text of JSON', async () => {
    const schema = defineSchema('id INTEGER, big BIGINT, exact DECIMAL(38,10), doc JSON(200)');
    const digits = '1234567890123456789012345678.0123456789';
    const rows = [
      { id: 1, big: 2n ** 53n + 1n, exact: digits, doc: `{"n":  ${digits}, "n": 9007199254740993}` },
      { id: 2, big: 2n ** 63n - 1n, exact: `-${digits}`, doc: digits },
      { id: 3, big: -(2n ** 63n), exact: '0.0000000001', doc: '1.0' },
    ];
    expect(await roundTrip(db, schema, rows)).toEqual(rows);
    expect(await db.rows('SELECT "big", "exact" FROM "second" WHERE "id" = 1')).toEqual([['9007199254740993', digits]]);
  });

  it('keeps dates and times at their extremes', async () => {
    const schema = defineSchema(
      'id INTEGER, d DATE, t TIME(6), tz TIME(6) WITH TIME ZONE, ts TIMESTAMP(6), tsz TIMESTAMP(6) WITH TIME ZONE',
    );
    const rows = [
      { id: 1, d: '0001-01-01', t: '00:00:00.000001', tz: '10:00:00.123456+05:45', ts: '0001-01-01 00:00:00.000001' },
      { id: 2, d: '9999-12-31', t: '23:59:59.999999', tz: '23:59:59.999999-08:00', ts: '9999-12-31 23:59:59.999999' },
      { id: 3, d: '2024-02-29', t: '02:30:00.000001', tz: '02:30:00.000001+00:00', ts: '2024-03-10 02:30:00.123456' },
    ].map((row) => ({ ...row, tsz: '2024-03-10 08:15:00.123456+05:45' }));
    const sameInstant = expect.stringMatching(/^2024-03-10 (08:15:00\.123456\+05:45|02:30:00\.123456\+00:00)$/);
    expect(await roundTrip(db, schema, rows)).toEqual(rows.map((row) => ({ ...row, tsz: sameInstant })));
  });

  it('counts characters where the column does', async () => {
    await db.exec('CREATE TABLE "names" ("name" VARCHAR(5))');
    const load = (name: string) =>
      attempt(
        from(rowsOf(defineSchema('name VARCHAR(100)'), [{ name }])).to(Inserter({ database: db.url, table: 'names' })),
      );
    expect((await load('日本語日本')).exitCode).toBe(0);
    expect((await load('abcdef')).error).toMatchObject({
      code: 'VALUE_TOO_LONG',
      message: expect.stringContaining('6 characters and 6 bytes'),
      place: { row: 1, column: 'name' },
    });
    expect((await load('abcde ')).error?.code).toBe('VALUE_TOO_LONG');
    expect(await db.rows('SELECT "name" FROM "names"')).toEqual([['日本語日本']]);
  });

  it('types an all-VARCHAR file by its target, and refuses what would be rounded', async () => {
    await db.exec('CREATE TABLE "typed" ("n" INTEGER, "d" DATE, "price" NUMERIC(5,2))');
    const { at, folder } = scratch({ 'in.csv': '1,2024-01-31,1.25\n2,2024-02-01,1.239\n,,\n+3,2024/2/2,7.750\n' });
    const schema = defineSchema('n VARCHAR(9), d VARCHAR(10), price VARCHAR(9)');
    const report = await run(
      from(DataConnector.producer({ schema, fileName: at('in.csv') })).to(
        Inserter({ database: db.url, table: 'typed' }),
      ),
      { maxRejects: 1, rejectDirectory: folder },
    );
    expect(report).toMatchObject({ exitCode: 4, read: 4, written: 3, rejected: 1 });
    expect(report.steps[0].targets[0].rejects).toMatchObject([
      { code: 'VALUE_WOULD_CHANGE', place: { line: 2, column: 'price' } },
    ]);
    const stored = await db.rows('SELECT "n", "d", "price" FROM "typed"');
    expect(stored.map(String).sort()).toEqual([',,', '1,2024-01-31,1.25', '3,2024-02-02,7.75']);
  });

  it('loads the NULLs of a one-column file', async () => {
    const fileName = scratch({ 'in.csv': 'a\n\n""\n\nb\n' }).at('in.csv');
    await run(
      from(DataConnector.producer({ schema: defineSchema('v VARCHAR(5)'), fileName })).to(
        Inserter({ database: db.url, table: 'one', create: true }),
      ),
    );
    const values = (await db.rows('SELECT "v" FROM "one"')).map(([value]) => JSON.stringify(value));
    expect(values.sort()).toEqual(['""', '"a"', '"b"', 'null', 'null']);
  });

  it('imports an export that was moved, and names a LOB file that is missing', async () => {
    const schema = defineSchema('id INTEGER, scan BLOB(1M) AS DEFERRED BY NAME');
    const rows = [1, 2, 3].map((id) => ({ id, scan: seededBytes(1000 * id) }));
    const { at, files } = scratch();
    await run(from(rowsOf(schema, rows)).to(DataConnector.consumer({ fileName: at('here/x.csv') })));
    fs.renameSync(at('here'), at('there'));
    const load = (table: string) =>
      attempt(
        from(DataConnector.producer({ schema, fileName: at('there/x.csv') })).to(
          Inserter({ database: db.url, table, create: true }),
        ),
      );

    expect((await load('moved')).exitCode).toBe(0);
    expect(byId(await collect(Selector({ database: db.url, table: 'moved', schema })))).toEqual(rows);

    const second = files().find((name) => name.includes('_r2.')) as string;
    fs.rmSync(at(second));
    const report = await load('incomplete');
    expect(report).toMatchObject({
      exitCode: 12,
      error: { code: 'LOB_FILE_MISSING', place: { row: 2, column: 'scan' } },
    });
    expect(report.error?.message).toContain(second.replace('there/', ''));
    expect(await db.tables()).not.toContain('incomplete');
  });
}
