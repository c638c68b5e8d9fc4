import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { DDL, Inserter, Lob, Selector, Update, defineProducer, defineSchema, from } from '../../src';
import { openSqlite, sqlite } from '../support/databases';
import { ROOT, lobport, rowsOf, run, startCommand } from '../support/jobs';
import { scratch, seededBytes } from '../support/scratch';

const ids = defineSchema('id INTEGER');

it('never reads the rows that the same step writes, in any of its sources', async () => {
  const db = await sqlite.create();
  await db.exec('CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1), (2)');
  const table = { database: db.url, table: 't' };
  const again = () => Selector({ ...table, schema: ids });
  await run(from(rowsOf(ids, [{ id: 3 }, { id: 4 }]), again(), again()).to(Inserter({ ...table, batchRows: 1 })));
  expect((await db.rows('SELECT id FROM t ORDER BY rowid')).join()).toBe('1,2,3,4,1,2,1,2');
});

it('flushes each commit, also in a file with a write-ahead log', async () => {
  const db = await sqlite.create();
  await db.exec('PRAGMA journal_mode = WAL; CREATE TABLE t (id INTEGER, level INTEGER)');
  const statements = ['INSERT INTO t VALUES (:id, (SELECT synchronous FROM pragma_synchronous))'];
  await run(from(rowsOf(ids, [{ id: 1 }])).to(Update({ database: db.url, statements })));
  const FULL = '2';
  expect(await db.rows('SELECT level FROM t')).toEqual([[FULL]]);
});

it("leaves the program's own thread free while a statement runs", async () => {
  const db = await sqlite.create();
  const path = db.url.slice('sqlite:'.length);
  await db.exec('CREATE TABLE t (id INTEGER)');
  const slow =
    'WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000000) SELECT max(i) FROM n';
  let sawJournal = 0;
  const timer = setInterval(() => (sawJournal += Number(fs.existsSync(`${path}-journal`))), 1);
  await run(DDL({ database: db.url, statements: `INSERT INTO t ${slow}` })).finally(() => clearInterval(timer));
  expect(sawJournal).toBeGreaterThan(0);
});

it('loses only the rows whose files have changed, wherever they lie in a batch', async () => {
  const [db, { write }] = [await sqlite.create(), scratch()];
  const contents = Array.from({ length: 12 }, (_, id) => seededBytes(100_000, id));
  const changed = [0, 5, 6, 11];
  function* rows() {
    const lobs = contents.map((content, id) => Lob.fromFile(write(String(id), content)));
    for (const id of changed) write(String(id), 'short');
    yield* lobs.map((content, id) => ({ id, content }));
  }
  const schema = defineSchema('id INTEGER, content BLOB AS DEFERRED BY NAME');
  const target = Inserter({ database: db.url, table: 't', create: true });
  const { steps } = await run(from(defineProducer({ name: 'files', schema, rows })).to(target), { maxRejects: 4 });
  expect(steps[0].targets[0].rejects).toMatchObject(
    changed.map((id) => ({ code: 'LOB_FILE_CHANGED', place: { row: id + 1 } })),
  );
  const stored = await db.rows('SELECT id, content FROM t');
  expect(stored.map(([id, content]) => [Number(id), contents[Number(id)].equals(content as Buffer)])).toEqual(
    [1, 2, 3, 4, 7, 8, 9, 10].map((id) => [id, true]),
  );
});

it('works in a program with flags of its own, and lets that end', () => {
  const { folder } = scratch({ 'in.csv': 'id\n1\n' });
  const program = `const { copy } = await import(${JSON.stringify(`file://${ROOT}/dist/index.js`)});
    console.log((await copy('in.csv', 'sqlite:out.db')).written)`;
  const output = execFileSync(process.execPath, ['--input-type=module', '-e', program], {
    cwd: folder,
    timeout: 60_000,
  });
  expect(String(output).trim()).toBe('1');
});

it.each([
  ['many tables', 60, 60, 50_000],
  ['tables with a large value each', 16, 1, 12_000_000],
])('copies %s in the memory of one', async (_, tables, rows, bytes) => {
  const [source, target] = [await sqlite.create(), await sqlite.create()];
  const fill = `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${rows}) SELECT zeroblob(${bytes}) b FROM n`;
  await source.exec(
    `BEGIN; ${Array.from({ length: tables }, (_, at) => `CREATE TABLE t${at} AS ${fill};`).join('')} COMMIT`,
  );
  const { code, peakMegabytes } = await lobport(['copy', source.url, target.url]);
  expect(code).toBe(0);
  expect(peakMegabytes).toBeLessThan(256);
});

it('ends at a second Ctrl-C, in the middle of a statement that never would', async () => {
  const endless = 'WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n';
  const statements = [['CREATE TABLE t AS SELECT zeroblob(30000000) b', endless]];
  const { folder, at } = scratch({
    'job.ts': `import { DDL } from 'lobport';
      export default { name: 'endless', steps: () => [DDL(${JSON.stringify({ database: 'sqlite:t.db', statements })})] };`,
  });
  const { child, finished } = startCommand(['run', 'job.ts'], { cwd: folder });
  while ((fs.statSync(at('t.db'), { throwIfNoEntry: false })?.size ?? 0) < 1e6) await sleep(20);
  const pressing = setInterval(() => child.kill('SIGINT'), 300);
  expect((await finished.finally(() => clearInterval(pressing))).code).not.toBe(0);
  expect(await openSqlite(at('t.db')).tables()).not.toContain('t');
});
