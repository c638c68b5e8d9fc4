import { setTimeout as sleep } from 'node:timers/promises';
import { Export, Load, defineConsumer, defineProducer, defineSchema, from, type Report } from '../../src';
import { attempt, rowsOf, run } from '../support/jobs';
import { teradata, type TeradataDatabase } from './kind';

const schema = defineSchema('id INTEGER, d DATE, b VARBYTE(2), v VARCHAR(40000)');
const row = (id: number, v: string | null = null) => ({
  id,
  d: id === 1 ? null : '2024-02-29',
  b: id === 1 ? null : Buffer.of(id),
  v,
});
const COLUMNS = 'id INTEGER NOT NULL, d DATE, b VARBYTE(2), v VARCHAR(40000) CHARACTER SET LATIN';

let db: TeradataDatabase;
let database: string;
const load = (rows: object[]) => from(rowsOf(schema, rows)).to(Load({ database, table: 't', batchRows: 2 }));
const ids = async () => (await db.rows('SELECT id FROM t ORDER BY 1')).map(Number);
const fallbacks = ({ findings }: Report) =>
  findings.filter(({ code }) => code === 'BULK_FELL_BACK').map(({ message }) => message);

beforeEach(async () => {
  db = await teradata.create();
  database = db.url;
  await db.exec(`CREATE MULTISET TABLE t (${COLUMNS}) PRIMARY INDEX (id)`);
});

describe('Load', () => {
  it('uses FastLoad, with a first row of NULLs', async () => {
    const report = await run(load([row(1), row(2), row(3)]));
    expect(report).toMatchObject({ exitCode: 0, written: 3, findings: [] });
    const sent = db.system.requests().filter(({ text }) => /INSERT INTO "\w+"\."t"/.test(text));
    expect(sent.map(({ text }) => text.startsWith('{fn teradata_require_fastload}'))).toEqual([true, true]);
    expect(await db.rows('SELECT d, b FROM t WHERE id = 3')).toEqual([['2024-02-29', Buffer.of(3)]]);
    expect(await db.tables()).toEqual(['t']);
  });

  it.each([
    ['duplicates, which it drops', [row(1), row(2), row(2)]],
    ['a long value, which it cuts', [row(1), row(2), row(3, 'x'.repeat(32_001))]],
  ])('starts again in plain SQL on %s', async (_, rows) => {
    const report = await run(load(rows));
    expect(report).toMatchObject({ exitCode: 0, read: 3, written: 3 });
    expect(fallbacks(report)).toHaveLength(1);
    expect(await db.rows('SELECT id, v FROM t ORDER BY 1')).toEqual(rows.map(({ id, v }) => [String(id), v]));
    expect(await db.tables()).toEqual(['t']);
  });

  it('names the bad row that FastLoad hid', async () => {
    const rows = [row(1), row(2, '日'), row(3)];
    expect(await attempt(load(rows))).toMatchObject({
      exitCode: 12,
      error: { code: 'ROW_REFUSED', place: { row: 2 } },
    });
    expect(await ids()).toEqual([]);
    expect(await run(load(rows), { maxRejects: 1 })).toMatchObject({ exitCode: 4, written: 2, rejected: 1 });
    expect(await ids()).toEqual([1, 3]);
  });

  it('names a repeated key, which shows only after the commit', async () => {
    await db.exec(`DROP TABLE t; CREATE TABLE t (${COLUMNS}) UNIQUE PRIMARY INDEX (id)`);
    const report = await attempt(load([row(1), row(2, 'a'), row(2, 'b')]));
    expect(report).toMatchObject({ exitCode: 12, error: { code: 'DUPLICATE_KEY', place: { row: 3 } } });
    expect(await ids()).toEqual([]);
  });

  it('does not trust a count that another session has added to', async () => {
    db.system.set({ strayRow: [9, null, null, null] });
    expect(await attempt(load([row(1), row(2)]))).toMatchObject({ exitCode: 12, error: { code: 'BULK_LOST_ROWS' } });
    expect(await ids()).toEqual([1, 2, 9]);
  });

  it('is one FastLoad, however many instances are asked for', async () => {
    const target = Load({ database, table: 't', batchRows: 1, commitRows: 1, instances: 3 });
    expect(await run(from(rowsOf(schema, [row(1), row(2), row(3)])).to(target))).toMatchObject({ findings: [] });
    expect(await ids()).toEqual([1, 2, 3]);
  });

  it('fails and keeps nothing where the source cannot be read again', async () => {
    const once = defineProducer({ name: 'once', schema, rows: () => [row(2), row(2)] });
    const report = await attempt(from(once).to(Load({ database, table: 't' })));
    expect(report).toMatchObject({ exitCode: 12, error: { code: 'BULK_LOST_ROWS' } });
    expect(await ids()).toEqual([]);
  });

  it.each([
    [`(${COLUMNS}) PRIMARY INDEX (id) INDEX (d)`, 'secondary index'],
    ['(id INTEGER, d DATE, b BLOB, v CLOB)', 'is a LOB'],
  ])('says that it fell back for the table %s', async (definition, why) => {
    await db.exec(`DROP TABLE t; CREATE MULTISET TABLE t ${definition}`);
    expect(fallbacks(await run(load([row(1), row(2), row(3)])))).toEqual([expect.stringContaining(why)]);
    expect(await ids()).toEqual([1, 2, 3]);
  });

  it('is rolled back when the run is stopped, leaving the table usable', async () => {
    const stop = new AbortController();
    const hasBegun = () => db.system.requests().some(({ text }) => text.includes('fastload'));
    async function* rows() {
      while (!hasBegun())
        yield* await sleep(
          1,
          Array.from({ length: 500 }, () => row(2, 'x'.repeat(5000))),
        );
      stop.abort();
    }
    const source = defineProducer({ name: 'endless', schema, rows });
    const report = await attempt(from(source).to(Load({ database, table: 't' })), { signal: stop.signal });
    expect(report.error?.code).toBe('INTERRUPTED');
    expect([await db.tables(), await ids()]).toEqual([['t'], []]);
  });

  it('says how to release the table of an abandoned load', async () => {
    db.system.inject(/require_fastload/, 'lose', 1);
    const rows = [row(1), row(2), row(3)];
    const { error } = await attempt(load(rows));
    expect(error).toMatchObject({ code: 'TABLE_BEING_LOADED', remedy: expect.stringContaining('_ERR_1') });
    await db.exec(`DROP TABLE t; DROP TABLE t_ERR_1; DROP TABLE t_ERR_2; CREATE TABLE t (${COLUMNS})`);
    expect(await run(load(rows))).toMatchObject({ exitCode: 0, written: 3 });
  });
});

describe('Export', () => {
  const exported = (where?: string) =>
    run(from(Export({ database, table: 't', where })).to(defineConsumer({ name: 'nowhere', write: () => undefined })));
  beforeEach(() => db.exec('INSERT INTO t (id) VALUES (1); INSERT INTO t (id) VALUES (2)'));

  it('uses FastExport', async () => {
    expect(await exported()).toMatchObject({ read: 2, findings: [] });
    expect(db.system.requests().filter(({ text }) => text.startsWith('{fn teradata_try_fastexport}'))).toHaveLength(1);
  });

  it('fails if the driver has an error to report after the rows', async () => {
    db.system.set({ exportErrors: 'A session was lost.' });
    await expect(exported()).rejects.toThrow('A session was lost');
  });

  it('says when the driver fell back', async () => {
    db.system.set({ bulkSlots: false });
    const report = await exported();
    expect([report.read, fallbacks(report)]).toEqual([2, [expect.stringContaining('no slot is free')]]);
  });

  it('reads by the primary index in plain SQL', async () => {
    const report = await exported('id = 2');
    expect([report.read, fallbacks(report)]).toEqual([1, [expect.stringContaining('3695')]]);
  });
});
