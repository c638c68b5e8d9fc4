// Files that other programs wrote, and the flags that say how.
import { execFileSync } from 'node:child_process';
import { verify, type CopyOptions } from '../../src';
import { sqlite } from '../support/databases';
import { COMMAND } from '../support/jobs';
import { scratch } from '../support/scratch';
import { copied, refused } from './support';

type Rows = (string | null)[][];

async function prepare(content: string, definition?: string) {
  const db = await sqlite.create();
  if (definition) await db.exec(definition);
  const file = scratch().write('t.csv', content);
  const load = async (options: CopyOptions = {}): Promise<Rows> => {
    await copied(file, db.url, options);
    return db.rows('SELECT * FROM t');
  };
  return { db, file, load, remedy: async (options?: CopyOptions) => (await refused(file, db.url, options)).remedy };
}

describe('a first line that may be a row', () => {
  it.each([
    '1,ash,2020-01-01\n2,elm,2020-01-02\n',
    'ash,true\nelm,false\n',
    'ash,red\nelm,red\n',
    'ash,al@example.org\nelm,bo@example.org\n',
    'A-001,ash\nA-002,elm\n',
    'ash,17-JUN-2003\nelm,18-JUN-2003\n',
  ])('is not taken for the header of %j unasked', async (content) => {
    const { load, remedy } = await prepare(content);
    expect(await remedy()).toMatch(/--no-header.*--header/);
    expect(await load({ header: false })).toHaveLength(2);
  });

  it('is the header where a flag says so', async () => {
    const { db, load } = await prepare('land,2019\nPeru,7\n');
    await load({ header: true });
    expect(await db.rows('SELECT land, "2019" FROM t')).toEqual([['Peru', '7']]);
  });

  it.each<[string, string, CopyOptions, number]>([
    ['apple,\npear,\nplum,n/a\nfig,3\nkiwi,4\n', '--no-header', { header: false }, 5],
    ['name,\nplum,n/a\nfig,3\nkiwi,4\n', '--skip-rows 0', { skipRows: 0 }, 3],
    ['Fruit;\n;\nname;n\nfig;3\n', '--skip-rows 2', { skipRows: 2 }, 1],
  ])('is not dropped from %j on a guess', async (content, flag, options, count) => {
    const { load, remedy } = await prepare(content);
    expect(await remedy()).toContain(flag);
    expect(await load(options)).toHaveLength(count);
  });
});

it.each<[string, string, string, CopyOptions, Rows]>([
  [
    "psql's text format",
    'k\tv\na\\nb\t\\N\n"q"\t\nc:\\\\t\\101\t\\\\N\n',
    '--backslashes postgres',
    { backslashes: 'postgres' },
    [
      ['a\nb', null],
      ['"q"', ''],
      ['c:\\tA', '\\N'],
    ],
  ],
  [
    'an escaped line end alone',
    'k\tv\nx\ta\\nb\n',
    '--backslashes postgres',
    { backslashes: 'postgres' },
    [['x', 'a\nb']],
  ],
  [
    'a path that reads as one',
    'k\tv\nx\tc:\\new\n',
    '--backslashes literal',
    { backslashes: 'literal' },
    [['x', 'c:\\new']],
  ],
  [
    "MySQL's quotes",
    'k,v\n"say \\"hi\\"",\\N\n"a\\\nb","\\01\\\\"\n',
    '--backslashes mysql',
    { backslashes: 'mysql' },
    [
      ['say "hi"', null],
      ['a\nb', '\x001\\'],
    ],
  ],
  ["MySQL's bars", 'k|v\nx \\| y|z\n', '--backslashes mysql', { backslashes: 'mysql' }, [['x | y', 'z']]],
  ['an escaped comma', 'k,v\nx \\, y,z\n', '--backslashes', { escape: '\\' }, [['x , y', 'z']]],
  [
    'quote marks that are data',
    'k\tv\nx\t"Best" of all\n',
    '--quoting none',
    { quoting: 'none' },
    [['x', '"Best" of all']],
  ],
  ['single quotes', "k,v\nx,'a,b'\n", '--quote', { quote: "'" }, [['x', 'a,b']]],
  ['padded columns', 'k  ,v\nx  ,y\n', '--trim', { trim: true }, [['x', 'y']]],
  ['padding that is data', 'k  ,v\nx  ,y\n', '--no-trim', { trim: false }, [['x  ', 'y']]],
  [
    'a BTEQ report',
    'k    |    n\n-----|-----\nash  |    ?\n?    |    7\n"?"|    8\n',
    "--null-text '?'",
    { trim: true, nullText: '?' },
    [
      ['ash', null],
      [null, '7'],
      ['?', '8'],
    ],
  ],
])('names the flag for %s, which `verify` takes too', async (_, content, flag, options, rows) => {
  const { db, file, load, remedy } = await prepare(content);
  expect(await remedy()).toContain(flag);
  await db.exec('DROP TABLE IF EXISTS t');
  expect(await load(options)).toEqual(rows);
  expect(await verify(file, db.url, { ...options, table: 't' })).toMatchObject({ equal: true });
});

it('asks about an escape that comes long after the head of the file', async () => {
  const { remedy } = await prepare(`k\tv\n${`x\t${'y'.repeat(999)}\n`.repeat(300)}x\t\\N\n`);
  expect(await remedy()).toContain('--backslashes');
});

it('leaves backslashes alone that are plainly data', async () => {
  const { load } = await prepare('k,v\nc:\\new\\,"{""a"":""\\n\\""""}"\n');
  expect(await load()).toEqual([['c:\\new\\', '{"a":"\\n\\""}']]);
});

describe('dates', () => {
  const TIMES = 'CREATE TABLE t (at TIMESTAMP)';

  it.each<[string, string, CopyOptions]>([
    ['17-JUN-2003 01.02.03.000000000 PM', '2003-06-17 13:02:03.000000', {}],
    ['2003-06-17-13.02.03.500000', '2003-06-17 13:02:03.500000', {}],
    ['29-FEB-00 01.02.03 PM', '2000-02-29 13:02:03', { dateFormat: 'DD-MON-YY', firstYear: 1950 }],
    ['17-JUN-50', '1950-06-17 00:00:00', { dateFormat: 'DD-MMM-YY', firstYear: 1950 }],
    ['17062003130203', '2003-06-17 13:02:03', { dateFormat: 'DDMMYYYYHH24MISS' }],
  ])('reads %s', async (text, exact, options) => {
    expect(await (await prepare(`at\n${text}\n`, TIMES)).load(options)).toEqual([[exact]]);
  });

  it.each<[string, RegExp, CopyOptions]>([
    ['17-JUN-03', /--date-format.*--first-year/, {}],
    ['17-JUN-03', /--first-year/, { dateFormat: 'DD-MON-YY' }],
    ['2003-06-17', /--date-format/, { dateFormat: 'YYYY-DD-MM' }],
    ['NULL', /--null-text 'NULL'/, {}],
  ])('does not guess at %s', async (text, flags, options) => {
    expect(await (await prepare(`at\n${text}\n`, TIMES)).remedy(options)).toMatch(flags);
  });
});

it.each([undefined, 'CREATE TABLE t (id INTEGER, code TEXT)'])('names a repeat in the header', async (definition) => {
  const { db, file } = await prepare('id,code,code\n1,a,b\n', definition);
  expect((await refused(file, db.url)).message).toMatch(/"code".* more than once/);
});

describe("lobport's own export", () => {
  const ROWS = [
    ['---', '-----'],
    [null, null],
    ['\\N', ' NULL'],
    ['', 'é'],
  ];
  const filled = async () => {
    const db = await sqlite.create();
    await db.exec(`CREATE TABLE t ("1" TEXT, " b" TEXT);
      INSERT INTO t VALUES ('---', '-----'), (NULL, NULL), ('\\N', ' NULL'), ('', 'é')`);
    return db;
  };

  it.each<CopyOptions>([
    {},
    { nullText: 'NULL' },
    { header: false, delimiter: '~' },
    { encoding: 'windows-1252' },
    { format: 'binary', indicators: true },
  ])('reads back with no flag, and is added to alike, after it was written with %j', async (options) => {
    const [db, { at }] = [await filled(), scratch()];
    await copied(db.url, at('x.csv'), { ...options, table: 't' });
    await copied(db.url, at('x.csv'), { table: 't', mode: 'append' });
    await copied(at('x.csv'), db.url);
    expect(await db.rows('SELECT * FROM x')).toEqual([...ROWS, ...ROWS]);
  });

  it('forgets the flags of the export that it replaces, and refuses to be added to with others', async () => {
    const [db, { at, read }] = [await filled(), scratch()];
    await copied(db.url, at('x.csv'), { table: 't', nullText: 'NULL' });
    const adding = await refused(db.url, at('x.csv'), { table: 't', mode: 'append', nullText: '?' });
    expect(adding.message).toContain('--null-text');
    await copied(db.url, at('x.csv'), { table: 't', mode: 'replace' });
    expect(read('x.schema')).not.toContain('nullText');
  });

  it('keeps a row of NULLs on its way through a pipe', () => {
    const input = 'a,b\n1,x\n,\n';
    expect(execFileSync(process.execPath, [COMMAND, 'copy', '-', '-'], { input, stdio: 'pipe' }).toString()).toBe(
      input,
    );
  });
});

it('reads JSON with quote marks in its strings from an ordinary CSV', async () => {
  const { load } = await prepare('k,v\n1,"{""t"": ""the \\""big\\"" one""}"\n');
  expect(await load()).toEqual([['1', '{"t": "the \\"big\\" one"}']]);
});
