import fs from 'node:fs';
import { parse } from 'csv-parse/sync';
import { DataConnector, defineSchema, from, type Report } from '../../src';
import { describeEachDatabase, describeOn, postgres, sqlite } from '../support/databases';
import { attempt, collect, lobport, rowsOf, run } from '../support/jobs';
import { scratch, sha256 } from '../support/scratch';
import { csv, file, ids, idsIn, into, load } from './support';

const folderOf = (report: Report) => report.steps[0].targets[0].rejectsPath as string;
const reasonsOf = (report: Report) =>
  parse(fs.readFileSync(`${folderOf(report)}/reasons.csv`), { columns: true }) as Record<string, string>[];

describeOn(postgres, (kind) => {
  it('loses one row to a foreign key that is deferred', async () => {
    const db = await kind.create();
    await db.exec(`CREATE TABLE parent (id integer PRIMARY KEY); INSERT INTO parent VALUES (1), (3);
      CREATE TABLE t (id integer REFERENCES parent DEFERRABLE INITIALLY DEFERRED, note text)`);
    const report = await run(load(scratch({ 'in.csv': csv(3) }).at('in.csv'), db), { maxRejects: 1 });
    expect(reasonsOf(report)).toMatchObject([{ line: '2', code: 'ROW_REFUSED' }]);
    expect(await idsIn(db)).toEqual([1, 3]);
  });

  it('refuses the one row with U+0000, by its column and offset', async () => {
    const db = await kind.create();
    const step = load(scratch({ 'in.csv': csv(1000, { 500: '500,ab\0c' }) }).at('in.csv'), db, {
      batchRows: 1000,
      commitRows: 1000,
    });
    const { error } = await attempt(step);
    expect(error).toMatchObject({ code: 'NUL_IN_TEXT', place: { line: 500, column: 'note' } });
    expect(error?.message).toMatch(/offset 2|byte 2/);
    expect(await run(step, { maxRejects: 1 })).toMatchObject({ exitCode: 4, written: 999, rejected: 1 });
  });
});

describeEachDatabase((kind) => {
  it('stops at a malformed number, or sets it aside', async () => {
    const step = load(scratch({ 'in.csv': csv(3, { 2: '2x,b' }) }).at('in.csv'), await kind.create());
    expect((await attempt(step)).exitCode).toBe(12);
    expect(await attempt(step, { maxRejects: 1 })).toMatchObject({ exitCode: 4, read: 3, written: 2, rejected: 1 });
  });

  it('rejects the later of two equal keys, without a retry', async () => {
    const db = await kind.create();
    await db.exec('CREATE TABLE t (id INTEGER PRIMARY KEY, note TEXT)');
    const report = await run(load(scratch({ 'in.csv': csv(10, { 7: '3,again' }) }).at('in.csv'), db), {
      maxRejects: 1,
    });
    expect(report).toMatchObject({ exitCode: 4, written: 9, steps: [{ retries: 0 }] });
    expect(reasonsOf(report)).toMatchObject([{ line: '7', code: 'DUPLICATE_KEY' }]);
  });

  it('keeps batching with rejects allowed, and reports the settings', async () => {
    const settings = { instances: 1, batchRows: 500, commitRows: 2000 };
    const step = load(scratch({ 'in.csv': csv(10_000) }).at('in.csv'), await kind.create(), settings);
    const report = await run(step, { maxRejects: 10 });
    expect(report).toMatchObject({ batches: 20, commits: 5, steps: [{ targets: [{ settings }] }] });
  });
});

it('saves each reject once across a restart', async () => {
  const { at, folder, files } = scratch({ 'in.csv': csv(100, { 5: 'a,', 45: 'b,', 50: 'c,' }) });
  const step = load(at('in.csv'), await sqlite.create());
  expect((await attempt(step, { maxRejects: 2, rejectDirectory: folder })).error?.code).toBe('TOO_MANY_REJECTS');
  const report = await run(step, { maxRejects: 3, rejectDirectory: folder });
  expect(reasonsOf(report).map(({ line }) => line)).toEqual(['5', '45', '50']);
  expect(files()).toEqual([
    'in.csv',
    ...['reasons.csv', 'rows.csv', 'rows.schema'].map((name) => `test.rejects/${name}`),
  ]);
});

it('saves the rows that are rejected before and after a map, each in their own shape', async () => {
  const { at, folder, read } = scratch({ 'in.csv': csv(3, { 1: 'x,a' }) });
  const wider = defineSchema('id INTEGER, note VARCHAR(9), flag VARCHAR(1)');
  const mapped = from(file(at('in.csv'))).map(wider, ({ id }) => ({ id, note: '', flag: id === 2 ? 'no' : 'y' }));
  const report = await run(mapped.to(into(await sqlite.create())), { maxRejects: 2, rejectDirectory: folder });
  expect(report).toMatchObject({ written: 1, rejected: 2 });
  expect(read('test.rejects/rows.csv')).toBe('id,note\nx,a\n');
  expect(read('test.rejects/rows-2.csv')).toBe('id,note,flag\n2,"",no\n');
});

it('leaves alone the rejects that someone has begun to mend', async () => {
  const { at, folder, read, write } = scratch({ 'in.csv': csv(100, { 5: 'a,', 50: 'c,' }) });
  const step = load(at('in.csv'), await sqlite.create());
  await attempt(step, { maxRejects: 1, rejectDirectory: folder });
  write('test.rejects/rows.csv', 'id,note\n5,mended by hand\n');
  await run(step, { maxRejects: 2, rejectDirectory: folder });
  expect(read('test.rejects/rows.csv')).toBe('id,note\n5,mended by hand\n');
  expect(read('test.rejects-2/rows.csv')).toBe('id,note\nc,\n');
});

describe('rows with LOBs', () => {
  const schema = defineSchema('id INTEGER, note VARCHAR(5), small BLOB(9), scan BLOB AS DEFERRED BY NAME');

  it('load again from the reject folder once they are mended', async () => {
    const input = scratch({
      'in.csv': 'x,a,01,a\n2,b,c,02,b\n3,"c"d,03,c\n4,d,04,lost\n5,e,05,a\n',
      a: 'A',
      b: 'B',
      c: 'C',
    });
    const source = DataConnector.producer({ schema, fileName: input.at('in.csv') });
    const folder = folderOf(await run(from(source).to(into(await sqlite.create())), { maxRejects: 4 }));
    fs.rmSync(input.folder, { recursive: true });

    const saved = fs.readFileSync(`${folder}/rows.csv`, 'utf8');
    fs.writeFileSync(`${folder}/rows.csv`, saved.replace('\nx,', '\n1,').replace('b,c,', '"b,c",'));
    fs.writeFileSync(`${folder}/lost`, 'D');
    const savedSchema = defineSchema(fs.readFileSync(`${folder}/rows.schema`, 'utf8'));
    const rows = await collect(
      DataConnector.producer({ schema: savedSchema, fileName: `${folder}/rows.csv`, header: true }),
    );
    expect(rows.map(({ id, small, scan }) => [id, (small as Buffer)[0], String(scan)])).toEqual(
      ids(4).map((id) => [id, id, 'ABCD'[id - 1]]),
    );
  });

  it('cost one row when a file goes between the reading and the sending', async () => {
    const db = await sqlite.create();
    const { at } = scratch({ 'in.csv': '1,a,01,a\n2,b,02,b\n', a: 'A', b: 'B' });
    const source = from(DataConnector.producer({ schema, fileName: at('in.csv') }));
    const removing = source.where(() => (fs.rmSync(at('b'), { force: true }), true));
    expect(reasonsOf(await run(removing.to(into(db)), { maxRejects: 1 }))).toMatchObject([
      { code: 'LOB_FILE_CHANGED' },
    ]);
    expect(await idsIn(db)).toEqual([1]);
  });
});

it('keeps formulas out of the reasons, and the rows exact', async () => {
  const schema = defineSchema('"=1+1" INTEGER, note VARCHAR(100)');
  const source = rowsOf(schema, [{ '=1+1': 'x;@SUM(A1)', note: '=2+2' }]);
  const report = await run(from(source).to(into(await sqlite.create())), { maxRejects: 1 });
  const [{ column, reason }] = reasonsOf(report);
  expect(column).toBe("'=1+1");
  expect(reason).toContain("x;'@SUM");
  expect(parse(fs.readFileSync(`${folderOf(report)}/rows.csv`))).toEqual([
    ['=1+1', 'note'],
    ['x;@SUM(A1)', '=2+2'],
  ]);
});

it('refuses a URL as the folder of rejects', async () => {
  const step = load(scratch({ 'in.csv': csv(1) }).at('in.csv'), await sqlite.create());
  expect(await attempt(step, { rejectDirectory: 's3://b/r' })).toMatchObject({
    exitCode: 8,
    error: { code: 'INVALID_OPTION' },
  });
});

it('saves 300,000 rejected rows in order, in bounded memory', async () => {
  const lines = ids(300_300).map((id) => `${id % 1001 === 0 ? '' : 'x'}${id},row\n`);
  const { folder, read } = scratch({ 'in.csv': `id,note\n${lines.join('')}` });
  const db = await sqlite.create();
  await db.exec('CREATE TABLE t (id INTEGER, note TEXT)');
  const command = ['copy', 'in.csv', db.url, '--table', 't', '--max-rejects', '300000'];
  const { code, peakMegabytes } = await lobport(command, { cwd: folder });
  expect([code, (await idsIn(db)).length]).toEqual([4, 300]);
  const rejected = `id,note\n${lines.filter((line) => line.startsWith('x')).join('')}`;
  expect(sha256(read('copy-t.rejects/rows.csv'))).toBe(sha256(rejected));
  expect(peakMegabytes).toBeLessThan(220);
});
