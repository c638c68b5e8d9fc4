import { copy, type CopyOptions } from '../../src';
import { sqlite } from '../support/databases';
import { scratch } from '../support/scratch';
import { copied, refused } from './support';

async function prepare(content: string, columns?: string) {
  const db = await sqlite.create();
  if (columns) await db.exec(`CREATE TABLE t (${columns})`);
  return { db, file: scratch().write('t.txt', content) };
}

async function load(content: string, columns?: string, options?: CopyOptions) {
  const { db, file } = await prepare(content, columns);
  const { findings } = await copied(file, db.url, options);
  return { findings, rows: await db.rows('SELECT * FROM t') };
}

async function refusal(content: string, columns?: string, options?: CopyOptions) {
  const { db, file } = await prepare(content, columns);
  return refused(file, db.url, options);
}

describe('grouped digits in a new table', () => {
  it.each<[string[], '.' | ',']>([
    [['192.168.100.101', '172.116.254.100'], ','],
    [['1.100', '2.200', '3'], ','],
    [['100,200', '7'], '.'],
    [['555 123 456'], ','],
  ])('keeps %j as text, since no value has a fraction', async (values, decimalMark) => {
    const content = `id;v\n${values.map((value) => `1;${value}\n`).join('')}`;
    const { rows, findings } = await load(content, undefined, { decimalMark });
    expect(rows.map(([, v]) => v)).toEqual(values);
    expect(findings).toMatchObject([
      { code: 'KEPT_AS_WRITTEN', remedy: expect.stringContaining('--number-columns v') },
    ]);
  });

  const mixed = 'n;version\n1.234;1.100\n12.500;2.200\n980;3.300\n';
  it('makes numbers of the columns that are named', async () => {
    const { rows } = await load(mixed, undefined, { decimalMark: ',', numberColumns: ['N'] });
    expect(rows.map(String)).toEqual(['1234,1.100', '12500,2.200', '980,3.300']);
  });

  it.each<[string, CopyOptions, string]>([
    [mixed, { decimalMark: ',', numberColumns: ['m'] }, 'UNKNOWN_COLUMN'],
    [mixed, { numberColumns: ['n'] }, 'INVALID_OPTION'],
    [`${mixed}many;1\n`, { decimalMark: ',', numberColumns: ['n'] }, 'INVALID_OPTION'],
  ])('refuses a name that it cannot act on (%#)', async (content, options, code) => {
    expect(await refusal(content, undefined, options)).toMatchObject({ code });
  });
});

describe.each([
  ['an existing table', 'id INTEGER, name TEXT'],
  ['a new table', undefined],
])('into %s', (_, columns) => {
  it.each([
    '         id name\n----------- ----------\n          1 Bob\n          2 ?\n',
    'id  name\n--  --------\n1   Doe, Jo\n2   Roe, Al\n',
    '\n *** Query completed.\n\nid name\n-- ----\n 1 Bob\n',
  ])('refuses the aligned report %j', async (content) => {
    expect(await refusal(content, columns)).toMatchObject({
      code: 'ALIGNED_REPORT',
      remedy: expect.stringContaining('.SET SEPARATOR'),
    });
  });

  it.each([0, 300])('asks about quote marks that swallow rows, after %i others', async (before) => {
    const content = `id\tname\n${'0\ta\n'.repeat(before)}1\t"start\n2\tplain\n3\tend 12"\n`;
    expect(await refusal(content, columns)).toMatchObject({
      code: 'AMBIGUOUS_LAYOUT',
      remedy: expect.stringContaining('--quoting none'),
      place: { line: before + 2 },
    });
    expect((await load(content, columns, { quoting: 'none' })).rows).toHaveLength(before + 3);
    expect((await load(content, columns, { quoting: 'optional' })).rows).toHaveLength(before + 1);
  });

  it('reads a quoted value of several lines between tabs', async () => {
    expect((await load('id\tname\n1\t"a\nb\tc\nd"\n', columns)).rows).toEqual([['1', 'a\nb\tc\nd']]);
  });

  it('asks about the word NULL where it also stands among numbers', async () => {
    const content = 'id\tname\n1\tNULL\nNULL\tBo\n';
    expect(await refusal(content, columns)).toMatchObject({
      code: 'AMBIGUOUS_LAYOUT',
      remedy: expect.stringContaining('--null-text NULL'),
    });
    expect((await load(content, columns, { nullText: 'NULL' })).rows).toEqual([
      ['1', null],
      [null, 'Bo'],
    ]);
  });

  it('notes the word NULL in text, however late, unless it is quoted', async () => {
    const start = `id\tname\n${'1\tBo\n'.repeat(300)}`;
    expect((await load(`${start}2\tNULL\n`, columns)).findings).toMatchObject([
      { code: 'KEPT_AS_WRITTEN', remedy: expect.stringContaining("--null-text 'NULL'"), place: { line: 302 } },
    ]);
    expect((await load(`${start}2\t"NULL"\n`, columns)).findings).toEqual([]);
  });
});

it('reads its own export of values that look like rows, or like NULL', async () => {
  const [{ db }, { db: target }, file] = [
    await prepare('', 'a TEXT, b TEXT'),
    await prepare(''),
    scratch().at('t.tsv'),
  ];
  await db.exec(`INSERT INTO t VALUES ('1', 'a' || char(10) || '2' || char(9) || 'b'), ('NULL', 'NULL')`);
  await copied(db.url, file, { table: 't' });
  expect((await copied(file, target.url)).findings).toEqual([]);
  expect(await target.rows('SELECT * FROM t')).toEqual(await db.rows('SELECT * FROM t'));
});

describe('a number with an exponent', () => {
  it.each<[string, CopyOptions]>([
    ['4.00638E+12', {}],
    ['4,00638E+12', { decimalMark: ',' }],
  ])('is a bad row as %s, where a spreadsheet has rounded a whole number', async (value, options) => {
    const { db, file } = await prepare(`id;n\n1;${value}\n2;5\n`, 'id INTEGER, n BIGINT');
    const report = await copy(file, db.url, { ...options, maxRejects: 1, rejectDirectory: scratch().at('rejects') });
    expect([report.exitCode, await db.rows('SELECT id FROM t')]).toEqual([4, [['2']]]);
    const saved = `${report.steps[0].targets[0].rejectsPath}/rows.csv`;
    expect(await refused(saved, db.url, { table: 't', mode: 'append' })).toMatchObject({ code: 'DIGITS_LOST' });
  });

  it('is read in any other form, or where it is declared a float', async () => {
    const { rows } = await load('n\n+1.5e3\n1.5E+03\n4e12\n4.006381333931E+12\n', 'n BIGINT');
    expect(rows.flat()).toEqual(['1500', '1500', '4000000000000', '4006381333931']);
    const schema = scratch().write('floats.schema', 'n FLOAT');
    expect((await load('n\n4E+12\n', 'n BIGINT', { schema })).rows).toEqual([['4000000000000']]);
  });
});
