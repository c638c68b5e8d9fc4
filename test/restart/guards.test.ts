import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { DataConnector, defineConsumer, defineSchema, from } from '../../src';
import { attempt, collect, lobport, rowsOf, run } from '../support/jobs';
import { scratch } from '../support/scratch';

describe('the name of a LOB file', () => {
  const schema = defineSchema('body BLOB AS DEFERRED BY NAME');
  const { at, write } = scratch({ 'data/inside': 'inside', 'data-2/secret': 'secret' });
  fs.symlinkSync(at('data-2/secret'), at('data/link'));
  fs.symlinkSync(at('data-2'), at('data/linked'));
  fs.symlinkSync(at('data/inside'), at('data/fair'));
  execFileSync('mkfifo', [at('data/pipe')]);
  const naming = (name: string) => DataConnector.producer({ schema, fileName: write('data/in.csv', `${name}\n`) });
  const nowhere = defineConsumer({ name: 'nowhere', write: () => undefined });

  it.each(['../data-2/secret', at('data-2/secret'), 'link', 'linked/secret'])(
    'cannot reach outside: %#',
    async (name) => {
      const rejects = scratch();
      const report = await attempt(from(naming(name)).to(nowhere), { maxRejects: 1, rejectDirectory: rejects.folder });
      expect(report.steps[0].targets[0].rejects).toMatchObject([{ code: 'LOB_FILE_OUTSIDE', place: { line: 1 } }]);
      expect(rejects.files().filter((file) => file.includes('.lobs'))).toEqual([]);
      expect(await collect(naming(name), { lobDirectories: [at('data-2')] })).toEqual([
        { body: Buffer.from('secret') },
      ]);
    },
  );

  it('may be a link that stays inside', async () => {
    expect(await collect(naming('fair'))).toEqual([{ body: Buffer.from('inside') }]);
  });

  it('does not hang on a pipe', async () => {
    expect((await attempt(from(naming('pipe')).to(nowhere))).error?.code).toBe('LOB_FILE_MISSING');
  });
});

it('lets no value or column name steer where a file is written', async () => {
  const { at, files } = scratch();
  const schema = defineSchema('"../../up" CLOB AS DEFERRED BY NAME');
  await run(
    from(rowsOf(schema, [{ '../../up': '../../value' }])).to(DataConnector.consumer({ fileName: at('a/b/out.csv') })),
  );
  expect(files()).toEqual(['a/b/out.csv', expect.stringMatching(/^a\/b\/out\.lobs\/[^/]+$/)]);
});

it('refuses an unclosed quote in a 5 GB file by its line, in bounded memory', async () => {
  const { at, folder, files } = scratch({
    'in.csv': '1,a\n2,"b\n',
    'job.ts': `import { DataConnector, Inserter, defineJob, defineSchema, from } from 'lobport';
      export default defineJob({ name: 'runaway', steps: () => [
        from(DataConnector.producer({ schema: defineSchema('id INTEGER, note VARCHAR(100)'), fileName: 'in.csv' }))
          .to(Inserter({ database: 'sqlite:out.db', table: 't', create: true })),
      ] });`,
  });
  // The rest is a hole, which takes no room on the disk.
  fs.truncateSync(at('in.csv'), 5e9);
  const { stdout, peakMegabytes } = await lobport(['run', 'job.ts', '--json'], {
    cwd: folder,
    env: { LOBPORT_TMPDIR: folder },
  });
  expect(JSON.parse(stdout)).toMatchObject({ exitCode: 12, error: { code: 'UNCLOSED_QUOTE', place: { line: 2 } } });
  expect(peakMegabytes).toBeLessThan(256);
  expect(files()).toEqual(['in.csv', 'job.ts']);
});

it('refuses an absurd length prefix in a 5 GB file by its record', async () => {
  const prefix = Buffer.alloc(8);
  prefix.writeBigUInt64LE(4_000_000_000n);
  const fileName = scratch({ 'in.dat': prefix }).at('in.dat');
  fs.truncateSync(fileName, 5e9);
  const source = DataConnector.producer({ schema: defineSchema('body BLOB(1000)'), fileName, format: 'unformatted' });
  const { error } = await attempt(from(source).to(defineConsumer({ name: 'nowhere', write: () => undefined })));
  expect(error).toMatchObject({ code: 'MALFORMED_RECORD', place: { row: 1 } });
});
