import path from 'node:path';
import { describeEachDatabase, openSqlite } from '../support/databases';
import { ROOT, lobport } from '../support/jobs';
import { scratch } from '../support/scratch';

const JOB = `
  import { DataConnector, Inserter, Selector, defineJob, from, z } from 'lobport';
  import { schemaOf } from './schemas';
  export default defineJob({
    name: 'load',
    variables: { db: z.string().default('sqlite:out.db'), columns: z.string().default('id INTEGER'), batchRows: z.coerce.number().optional() },
    steps: ({ db, columns, batchRows }) => [
      from(DataConnector.producer({ schema: schemaOf(columns), fileName: 'in.csv' })).to(Inserter({ database: db, table: 't', create: true, batchRows })),
      from(Selector({ database: db, table: 't' })).to(DataConnector.consumer({ fileName: 'out.csv' })),
    ],
  });`;
const SCHEMAS =
  "import { defineSchema, type Schema } from 'lobport'; export const schemaOf = (text: string): Schema => defineSchema(text);";

const project = (input: string, more = {}) =>
  scratch({ 'job.ts': JOB, 'schemas.ts': SCHEMAS, 'in.csv': input, ...more });

it('runs the demonstration from any folder, and again', async () => {
  const { folder, at, files } = scratch();
  for (let run = 0; run < 2; run++) {
    const { code, stdout, stderr } = await lobport(['run', path.join(ROOT, 'examples/load-documents/job.ts')], {
      cwd: folder,
    });
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout).toMatch(/read +written +rejected +filtered.*\n.*documents +done +4 +3 +0 +1/);
  }
  expect(await openSqlite(at('documents.db')).rows('SELECT title, summary, length(scan) FROM documents')).toEqual([
    ['Lease', 'Two years, from March.\nSigned by "both parties".', '15'],
    ['Receipt', '', '11'],
    ['Übergabe', null, null],
  ]);
  expect(files()).toEqual(['documents.db']);
});

it('goes on after a failed step only with -n, and fails either way', async () => {
  const { folder, at, files } = project('x\n');
  await openSqlite(at('out.db')).exec('CREATE TABLE t (id INTEGER)');
  expect((await lobport(['run', 'job.ts'], { cwd: folder })).code).toBe(12);
  expect(files()).not.toContain('out.csv');
  expect((await lobport(['run', 'job.ts', '-n'], { cwd: folder })).code).toBe(12);
  expect(files()).toContain('out.csv');
});

it('takes variables from a file and from -u, which wins, and reports as JSON', async () => {
  const { folder, read } = project('1\n2\n3\n', { vars: "# settings\nbatchRows = 1,\ndb = 'sqlite:other.db'\n" });
  const { code, stdout } = await lobport(['run', 'job.ts', '-v', 'vars', '-u', 'batchRows=2', '--json'], {
    cwd: folder,
  });
  expect(code).toBe(0);
  expect(JSON.parse(stdout).steps[0]).toMatchObject({
    read: 3,
    written: 3,
    batches: 2,
    targets: [{ settings: { batchRows: 2 } }],
  });
  expect(read('out.csv')).toBe('1\n2\n3\n');
  expect(read('other.db')).toContain('SQLite format');
});

it('exits 12 on a bad row, with its place and a stack trace only on request', async () => {
  const { folder } = project('1\ntwo\n');
  const plain = await lobport(['run', 'job.ts'], { cwd: folder });
  expect(plain).toMatchObject({
    code: 12,
    stderr: expect.stringContaining('INVALID_VALUE at in.csv, line 2, row 2, column id'),
  });
  expect(plain.stderr).not.toMatch(/\n\s+at /);
  expect((await lobport(['run', 'job.ts', '--debug'], { cwd: folder })).stderr).toMatch(/\n\s+at /);
});

it.each([
  ['an unknown flag', ['run', 'job.ts', '--fast'], 'INVALID_OPTION'],
  ['an unknown variable', ['run', 'job.ts', '-u', 'colums=x'], 'UNKNOWN_VARIABLE'],
  ['a missing job', ['run', 'absent.ts'], 'FILE_NOT_FOUND'],
  ['a script that does not compile', ['run', 'broken.ts'], 'JOB_SCRIPT_FAILED'],
  ['a row past the limit', ['run', 'job.ts', '-u', 'columns=body CLOB(2M)'], 'ROW_TOO_LARGE'],
])('exits 8 on %s, and runs nothing', async (_, args, code) => {
  const { folder, files } = project('1\n', { 'broken.ts': 'export default {{' });
  const before = files();
  const result = await lobport([...args, '--json'], { cwd: folder });
  expect({ exit: result.code, json: JSON.parse(result.stdout) }).toMatchObject({
    exit: 8,
    json: { exitCode: 8, error: { code } },
  });
  expect(files()).toEqual(before);
});

it('loads jobs in JavaScript, with import.meta and with await', async () => {
  const body =
    "defineJob({ name: 'j', steps: () => [DDL({ database: 'sqlite:j.db', statements: `CREATE TABLE ${table} (a)` })] })";
  const imports = "import { DDL, defineJob } from 'lobport';";
  const { folder, at } = scratch({
    'a.js': `const { DDL, defineJob } = require('lobport'); const table = 'a'; module.exports = ${body};`,
    'b.mjs': `${imports} const table = import.meta.url.at(-5); export default ${body};`,
    'c.ts': `${imports} enum Name { Table = 'c' } const table = await Promise.resolve(Name.Table); export default ${body};`,
  });
  for (const job of ['a.js', 'b.mjs', 'c.ts'])
    expect(await lobport(['run', job], { cwd: folder })).toMatchObject({ code: 0 });
  expect(await openSqlite(at('j.db')).tables()).toEqual(['a', 'b', 'c']);
});

it('validates a schema file for the operators named', async () => {
  const { folder } = scratch({ 'x.schema': '\uFEFFa CLOB(10),\r\nb BLOB(10) AS DEFERRED BY NAME\r\n' });
  const validate = (...flags: string[]) => lobport(['validate', 'x.schema', ...flags], { cwd: folder });
  expect(await validate('--producer', 'DataConnector')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('x.schema is valid'),
  });
  expect(await validate('--producer', 'selector')).toMatchObject({
    code: 8,
    stdout: expect.stringContaining('MIXED_LOB_MODES'),
  });
});

describeEachDatabase((kind) => {
  it.each(['America/New_York', 'Asia/Kathmandu'])('keeps times under TZ=%s', async (TZ) => {
    const db = await kind.create();
    const rows =
      '0001-01-01,2024-03-10 02:30:00.123456,2024-03-10 08:15:00.000001+05:45\n9999-12-31,9999-12-31 23:59:59.999999,\n';
    const { folder, read } = project(rows);
    const columns = 'columns=d DATE, plain TIMESTAMP, zoned TIMESTAMP WITH TIME ZONE';
    const env = { TZ, PGOPTIONS: `-c TimeZone=${TZ} -c DateStyle=German` };
    expect(await lobport(['run', 'job.ts', '-u', `db=${db.url}`, '-u', columns], { cwd: folder, env })).toMatchObject({
      code: 0,
    });
    expect(read('out.csv').replace('02:30:00.000001+00:00', '08:15:00.000001+05:45')).toBe(rows);
  });
});
