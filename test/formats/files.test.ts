import fs from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import { DataConnector, Lob, defineSchema, from, type FileConsumerOptions, type FileProducerOptions } from '../../src';
import { attempt, collect, rowsOf, run } from '../support/jobs';
import { scratch, seededBytes } from '../support/scratch';

const schema = defineSchema('id INTEGER, name VARCHAR(9)');
const reader = (fileName: string, options: Partial<FileProducerOptions> = {}) =>
  DataConnector.producer({ schema, fileName, ...options });
const ids = async (...given: Parameters<typeof reader>) => (await collect(reader(...given))).map(({ id }) => id);
const write = (fileName: string, options: Partial<FileConsumerOptions> = {}, name: string | null = 'é') =>
  attempt(from(rowsOf(schema, [{ id: 2, name }])).to(DataConnector.consumer({ fileName, ...options })));
const load = (fileName: string, options: Partial<FileProducerOptions> = {}) =>
  attempt(from(reader(fileName, options)).to(DataConnector.consumer({ fileName: scratch().at('out.csv') })), {
    rejectDirectory: scratch().folder,
  });

describe('several files', () => {
  const files = () =>
    scratch({
      'b.csv.gz': gzipSync('3,c\n4,d\n'),
      'a.csv': '1,a\n2,b',
      'other.txt': 'x',
      list: 'b.csv.gz\r\n\na.csv\n',
    });

  it('reads a wildcard in order of name, skipping rows in each file or the first', async () => {
    const pattern = files().at('?.csv*');
    expect(await ids(pattern, { skipRows: 1 })).toEqual([2, 4]);
    expect(await ids(pattern, { skipRows: 1, skipRowsEveryFile: false })).toEqual([2, 3, 4]);
  });

  it('reads a list in its own order, and names a file that is missing', async () => {
    const { folder, at } = files();
    expect(await ids('list', { fileList: true, directoryPath: folder })).toEqual([3, 4, 1, 2]);
    fs.rmSync(at('a.csv'));
    const { error } = await load('list', { fileList: true, directoryPath: folder });
    expect(error).toMatchObject({ code: 'FILE_NOT_FOUND', message: expect.stringContaining('a.csv') });
  });

  it("fills a column with the file's path", async () => {
    const { at, write: add } = files();
    const options = { schema: defineSchema('id INTEGER, file VARCHAR(999), name VARCHAR(9)'), fileNameColumn: 'FILE' };
    expect((await collect(reader(at('*.csv*'), options))).slice(1, 3)).toEqual([
      { id: 2, file: at('a.csv'), name: 'b' },
      { id: 3, file: at('b.csv.gz'), name: 'c' },
    ]);
    expect((await load(add('bad.csv', '1,"a"b\n'), options)).error?.place).toMatchObject({ line: 1, column: 'name' });
  });

  it('refuses a gzip file that is cut short', async () => {
    expect((await load(scratch().write('a.gz', gzipSync('1,a\n').subarray(0, -3)))).error?.code).toBe('CORRUPT_FILE');
  });
});

describe('encodings', () => {
  it.each([
    ['windows-1252', '€', '322c800a'],
    ['shift_jis', '数', '322c90940a'],
    ['utf-16be', '😀', '0032002cd83dde00000a'],
  ])('writes and reads %s', async (encoding, name, bytes) => {
    const file = scratch().at('a.csv');
    await write(file, { encoding }, name);
    expect(fs.readFileSync(file, 'hex')).toBe(bytes);
    expect(await collect(reader(file, { encoding }))).toEqual([{ id: 2, name }]);
  });

  it('refuses a character that the encoding lacks', async () => {
    expect((await write(scratch().at('a.csv'), { encoding: 'latin1' }, '数')).error?.code).toBe('NOT_ENCODABLE');
  });

  it('names the line of bad text, far into a file', async () => {
    const file = scratch().write('a.csv', Buffer.from(`${'1,\x90\x94\n'.repeat(70_000)}2,\x90\n3,c\n`, 'latin1'));
    expect((await load(file, { encoding: 'shift_jis' })).error).toMatchObject({
      code: 'INVALID_TEXT',
      place: { line: 70_001 },
    });
  });

  it.each([
    ['', 'utf-8', /is UTF-16/],
    ['\uFEFF', 'latin1', /is UTF-16LE/],
  ])('says that a file starting %j is UTF-16 when it is read as %s', async (mark, encoding, message) => {
    const file = scratch().write('a.csv', Buffer.from(`${mark}1,abc\n`, 'utf16le'));
    expect((await load(file, { encoding })).error?.message).toMatch(message);
  });

  it('reads a file in the encoding that its byte order mark names, and adds no other to it', async () => {
    const content = Buffer.from('\uFEFF1,é\n', 'utf16le').swap16();
    const file = scratch().write('a.csv', content);
    expect((await collect(reader(file))).map(Object.values)).toEqual([[1, 'é']]);
    const adding = from(reader(file)).to(DataConnector.consumer({ fileName: `${file}.2`, mode: 'append' }));
    fs.copyFileSync(file, `${file}.2`);
    expect([(await attempt(adding)).error?.code, fs.readFileSync(`${file}.2`)]).toEqual(['INVALID_TEXT', content]);
  });

  it('counts the widths of a single-byte text file in its own bytes', async () => {
    const file = scratch().write('a.txt', Buffer.from('éab\n', 'latin1'));
    const options = {
      schema: defineSchema('a CHAR(2 CHARACTERS), b CHAR(1)'),
      format: 'text',
      encoding: 'latin1',
    } as const;
    expect(await collect(reader(file, options))).toEqual([{ a: 'éa', b: 'b' }]);
  });

  it('writes one byte order mark, however often it appends', async () => {
    const file = scratch().at('a.csv');
    for (const name of ['a', 'b']) await write(file, { encoding: 'utf-16le', writeBom: true, mode: 'append' }, name);
    expect(fs.readFileSync(file, 'utf16le')).toBe('\uFEFF2,a\n2,b\n');
  });
});

describe('appending', () => {
  it.each([
    ['ID,"name"\n1,a', 'ID,"name"\n1,a\n2,é\n'],
    ['id,name\r\n', 'id,name\r\n2,é\n'],
    ['\uFEFF', '\uFEFFid,name\n2,é\n'],
    ['', 'id,name\n2,é\n'],
  ])('to %j', async (before, after) => {
    const { at, read } = scratch({ 'a.csv': before });
    await write(at('a.csv'), { mode: 'append', header: true });
    expect(read('a.csv')).toBe(after);
  });

  it('ends the last line of a gzip file first', async () => {
    const file = scratch().write('a.gz', gzipSync('1,a'));
    await write(file, { mode: 'append' });
    expect(gunzipSync(fs.readFileSync(file)).toString()).toBe('1,a\n2,é\n');
  });

  it('refuses a file whose header has the columns in another order', async () => {
    const { at, read } = scratch({ 'a.csv': 'name,id\n' });
    expect((await write(at('a.csv'), { mode: 'append', header: true })).error?.code).toBe('HEADER_MISMATCH');
    expect(read('a.csv')).toBe('name,id\n');
  });
});

describe('the record error file', () => {
  it('has bad and mended records as they stood', async () => {
    const filler = '1,a\n'.repeat(600_000);
    const { at, read } = scratch({ 'a.csv': `x,"a""\nb"\r\n2,b,c\n3\n${filler}4,much too long`, 'b.csv': 'y,\n5,e\n' });
    const options = { maxRejects: 9, acceptExcessColumns: true, acceptMissingColumns: 'unlogged' } as const;
    const report = await load(at('*.csv'), { ...options, recordErrorFileName: at('errors.txt') });
    expect(report).toMatchObject({ exitCode: 4, written: 600_003, rejected: 3 });
    expect(read('errors.txt')).toBe('x,"a""\nb"\r\n2,b,c\n4,much too long\ny,\n');
  });

  it('is never an input', async () => {
    const { at, read } = scratch({ 'a.csv': '1,a\n' });
    expect((await load(at('a.csv'), { recordErrorFileName: at('a.csv') })).error?.code).toBe('INVALID_OPTION');
    expect(read('a.csv')).toBe('1,a\n');
  });
});

describe('formats and their options', () => {
  it.each([{ format: 'delimited' }, { format: 'formatted4', indicators: true }] as const)(
    'carries LOBs of both kinds: %j',
    async (options) => {
      const lobs = defineSchema('id INTEGER, a BLOB, b BLOB AS DEFERRED BY NAME');
      const rows = [null, Buffer.alloc(0), seededBytes(1_100_000)].map((value, id) => ({ id, a: value, b: value }));
      const { at, folder, read } = scratch();
      const given = rows.map((row) => ({ ...row, b: row.b && Lob.fromBytes(row.b) }));
      await run(
        from(rowsOf(lobs, given)).to(
          DataConnector.consumer({ fileName: at('out/x.dat'), locatorBase: folder, ...options }),
        ),
      );
      expect(read('out/x.dat').includes('out/x.lobs/')).toBe(true);
      const back = await collect(reader(at('out/x.dat'), { schema: lobs, lobDirectoryPath: folder, ...options }));
      const inHex = (row: object) =>
        Object.values(row).map((value) => value?.toString(Buffer.isBuffer(value) ? 'hex' : 10));
      expect(back.map(inHex)).toEqual(rows.map(inHex));
    },
  );

  it('ends with 4 when an empty value was written as NULL', async () => {
    const report = await write(scratch().at('a.txt'), { quoting: 'none', emptyAsNull: true }, '');
    expect(report).toMatchObject({ exitCode: 4, written: 1, findings: [{ code: 'EMPTY_WRITTEN_AS_NULL' }] });
  });

  it.each([
    [{ indicators: true }, 'INVALID_OPTION'],
    [{ format: 'binary', header: true }, 'INVALID_OPTION'],
    [{ format: 'binary', encoding: 'utf-16le' }, 'INVALID_OPTION'],
    [{ encoding: 'latin1', writeBom: true }, 'INVALID_OPTION'],
    [{ delimiter: '"' }, 'INVALID_OPTION'],
    [{ format: 'text' }, 'TYPE_NOT_IN_FORMAT'],
  ] as const)('refuses %j before anything is written', async (options, code) => {
    const { at, files } = scratch();
    expect(await write(at('a'), options)).toMatchObject({ exitCode: 8, error: { code } });
    expect(files()).toEqual([]);
  });
});
