import type { CopyOptions } from '../../src';
import { sqlite } from '../support/databases';
import { scratch } from '../support/scratch';
import { copied, refused } from './support';

const PEOPLE = 'CREATE TABLE t (id INTEGER, name TEXT, born DATE, pay DECIMAL(8,2))';
const CLEAN = 'id,name,born,pay\n1,Zoë,2024-02-01,1234.50\n2,Bo,1999-12-25,7.00\n';
const ROWS = ['1,Zoë,2024-02-01,1234.5', '2,Bo,1999-12-25,7'];
const semicolons = CLEAN.replaceAll(',', ';');

async function prepare(content: string | Buffer, definition?: string) {
  const db = await sqlite.create();
  if (definition) await db.exec(definition);
  return { db, file: scratch().write('t.csv', content) };
}

async function load(content: string | Buffer, definition?: string, options?: CopyOptions) {
  const { db, file } = await prepare(content, definition);
  const { findings } = await copied(file, db.url, options);
  const types = (await db.rows(`SELECT type FROM pragma_table_info('t')`)).flat();
  return { db, findings, types, rows: (await db.rows('SELECT * FROM t')).map(String) };
}

describe.each([
  ['an existing table', PEOPLE],
  ['a new table', undefined],
])('into %s', (_, definition) => {
  it.each<[string, string | Buffer, CopyOptions?]>([
    ['a BOM and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
    ['semicolons', semicolons],
    ['tabs', CLEAN.replaceAll(',', '\t')],
    ['a space after each comma', CLEAN.replaceAll(',', ', ').replace('Bo', '"Bo"')],
    ['the same, but none before a quote', CLEAN.replaceAll(',', ', ').replace(' Bo', '"Bo"')],
    ['lone carriage returns', CLEAN.replaceAll('\n', '\r')],
    ['the same with no header', CLEAN.replace(/.*\n/, '').replaceAll('\n', '\r'), { header: false }],
    ['a carriage return too many', CLEAN.replaceAll('\n', '\r\r\n')],
    ['a line that names the delimiter', `sep=,\n${CLEAN}`],
    ['the same for a rare one', `sep=~\r\n${CLEAN.replaceAll(',', '~')}`],
    ['rows of only commas', `,,,\n${CLEAN.replace('\n2', '\n,,,\n2')},,\n`],
    ['a line of dashes under the header', CLEAN.replace('\n', '\n--,----,----,---\n')],
    [
      'a padded report',
      'id | name | born       |     pay\n---+------+------------+--------\n 1 | Zoë  | 2024-02-01 | 1234.50\n 2 | Bo   | 1999-12-25 |    7.00\n',
    ],
    ['a delimiter at the end of each line', CLEAN.replaceAll('\n', ',\n')],
    ['bars', CLEAN.replaceAll(',', '|')],
    ['blank lines', `\n${CLEAN.replaceAll('\n', '\n\n')}`],
    ['a title', `Staff\n${CLEAN}`],
    [
      'a title that a spreadsheet padded',
      `Staff, 2024;;;\n;;;\n${semicolons}`,
      { skipRows: definition ? undefined : 2 },
    ],
    ['UTF-16 with a BOM', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
    ['UTF-16 that is named', Buffer.from(CLEAN, 'utf16le'), { encoding: 'utf-16le' }],
    ['Windows-1252 that is named', Buffer.from(CLEAN, 'latin1'), { encoding: 'windows-1252' }],
    [
      'German dates and numbers that are settled',
      'id;name;born;pay\n1;Zoë;01.02.2024;1.234,50\n2;Bo;25.12.1999;7,00\n',
      { dateOrder: 'dmy', decimalMark: ',' },
    ],
    [
      'American ones',
      'id,name,born,pay\n1,Zoë,2/1/2024,"1,234.50"\n2,Bo,12/25/1999,7.00\n',
      { dateOrder: 'mdy', decimalMark: '.' },
    ],
  ])('reads %s', async (_, content, options = {}) => {
    expect((await load(content, definition, options)).rows).toEqual(ROWS);
  });

  it.each<[string, string | Buffer, string, string]>([
    ['UTF-16 with no BOM', Buffer.from(CLEAN, 'utf16le'), 'INVALID_TEXT', '--encoding'],
    ['Windows-1252', Buffer.from(CLEAN, 'latin1'), 'INVALID_TEXT', '--encoding'],
    [
      'a row above the header',
      `0,Al,2000-01-01\n${CLEAN}`.replace('\n', definition ? ',1\n' : '\n'),
      'AMBIGUOUS_LAYOUT',
      '--skip-rows 1',
    ],
    ['1.234 among semicolons', 'id;pay\n1.234;7\n', 'AMBIGUOUS_NUMBER', '--decimal-mark'],
    ['an empty file', '', 'NO_HEADER', 'Check the file'],
  ])('refuses %s, and says what settles it', async (_, content, code, remedy) => {
    const { db, file } = await prepare(content, definition);
    expect(await refused(file, db.url)).toMatchObject({ code, remedy: expect.stringContaining(remedy) });
  });

  it('does not drop a late value that stands after the final delimiter', async () => {
    const { db, file } = await prepare(`id,name,\n${'1,a,\n'.repeat(300)}2,b,c\n`, definition);
    expect(await refused(file, db.url)).toMatchObject({ code: 'WRONG_FIELD_COUNT', place: { line: 302 } });
  });

  it('keeps the line ends within a value of a file whose lines end with CR', async () => {
    const { rows } = await load(CLEAN.replaceAll('\n', '\r').replace('Bo', '"B\n\ro"'), definition);
    expect(rows).toEqual([ROWS[0], ROWS[1].replace('Bo', 'B\n\ro')]);
  });

  it('counts the lines that it skips, and keeps a row of NULLs on request', async () => {
    const content = `Staff\n\n${CLEAN}\n,,,\n`;
    expect((await load(content, definition, { emptyRows: 'keep' })).rows).toEqual([...ROWS, ',,,']);
    const { findings, rows } = await load(content, definition);
    expect(rows).toEqual(ROWS);
    const notes = findings.filter(({ code }) => code === 'LINES_SKIPPED').map(({ message }) => message);
    expect(notes).toEqual(['2 lines were skipped above line 3.', '1 blank line was skipped.']);
    expect(findings.filter(({ code }) => code === 'EMPTY_ROWS')).toMatchObject([{ place: { line: 7 } }]);
  });
});

describe('into an existing table', () => {
  it('finds columns in another case and order, and reads plain spellings', async () => {
    const content = 'PAY, Born ,ID,Name\n+1234.500,1 Feb 2024,1,Zoë\n7,1999/12/25,2.0,Bo\n';
    expect((await load(content, PEOPLE)).rows).toEqual(ROWS);
  });

  it.each([
    ['born\n25/12/1999\n', 'AMBIGUOUS_DATE', '--date-order'],
    ['id;pay\n1;1.234,5\n', 'INVALID_VALUE', '--decimal-mark'],
    ['id,nmae\n1,a\n', 'UNKNOWN_COLUMN', 'Did you mean "name"?'],
    ['1,Zoë,2024-02-01,1\n', 'UNKNOWN_COLUMN', '--no-header'],
  ])('refuses %j', async (content, code, remedy) => {
    const { db, file } = await prepare(content, PEOPLE);
    expect(await refused(file, db.url)).toMatchObject({ code, remedy: expect.stringContaining(remedy) });
  });

  it.each<[string, CopyOptions]>([
    ['born\n12/25/1999\n', { dateOrder: 'dmy' }],
    ['born\n01/02/03\n', { dateOrder: 'dmy' }],
    ['id;pay\n1;1.5\n', { decimalMark: ',' }],
  ])('does not read %j against the flag', async (content, options) => {
    const { db, file } = await prepare(content, PEOPLE);
    expect(await refused(file, db.url, options)).toMatchObject({ code: 'INVALID_VALUE', place: { line: 2 } });
  });

  it('takes the offset of zoneless times from a flag only', async () => {
    const { db, file } = await prepare('at\n2024-01-01 12:00\n2024-01-01 12:00Z\n', 'CREATE TABLE t (at TIMESTAMPTZ)');
    expect(await refused(file, db.url)).toMatchObject({ remedy: expect.stringContaining('--utc-offset') });
    await copied(file, db.url, { utcOffset: '+05:45', verify: true });
    expect((await db.rows('SELECT * FROM t')).flat()).toEqual([
      '2024-01-01 12:00:00+05:45',
      '2024-01-01 12:00:00+00:00',
    ]);
  });

  it('takes fields by position with no header', async () => {
    expect((await load(CLEAN.replace(/.*\n/, ''), PEOPLE, { header: false })).rows).toEqual(ROWS);
  });

  it('reads a BLOB column as hex, or as the names of files', async () => {
    const { at } = scratch({ 'hex.csv': 'id,v\n1,00ff\n', 'named.csv': 'id,v\n2,\n3,s/a.bin\n', 's/a.bin': 'abc' });
    const db = await sqlite.create();
    await db.exec('CREATE TABLE t (id INTEGER, v BLOB)');
    for (const name of ['hex.csv', 'named.csv']) await copied(at(name), db.url, { table: 't', mode: 'append' });
    expect((await db.rows('SELECT quote(v) FROM t')).flat()).toEqual(["X'00FF'", 'NULL', "X'616263'"]);
  });
});

describe('into a new table', () => {
  it.each([
    ['1 -20 9223372036854775807', 'INTEGER'],
    ['1 9223372036854775808', 'DECIMAL_TEXT(38,0)'],
    ['1.50 -0.25', 'DECIMAL(15,2)'],
    ['1.5 2 0.0000001', 'NUMERIC'],
    ['1.1 1.10', 'DECIMAL_TEXT'],
    ['2024-02-29', 'DATE'],
    ['true false', 'BOOLEAN'],
    ...['1 007', '+1', '-0', '1e5', '1.', '1 ""', '2024-02-30', '01/02/2024', 'true TRUE', '2024-01-01T00:00:00Z'].map(
      (values) => [values, 'TEXT'],
    ),
  ])('makes of %s a column of %s that gives the same text back', async (values, type) => {
    const content = `v\n${values.replaceAll(' ', '\n')}\n`;
    const [{ db, types }, out] = [await load(content), scratch()];
    await copied(db.url, out.at('t.csv'), { table: 't' });
    expect([types, out.read('t.csv')]).toEqual([[type], content]);
  });

  it('is not failed by a late row that is no number', async () => {
    const { db, types } = await load(
      `id,v\n${'1,2\n'.repeat(600_000)}3,n/a\n`.replaceAll('1,2\n1,2\n1,2\n1,2\n', '11111111,2222222\n'),
    );
    expect(types).toEqual(['INTEGER', 'TEXT']);
    expect(await db.rows('SELECT v FROM t WHERE id = 3')).toEqual([['n/a']]);
  });

  it.each([
    ['id,day\n1,01/02/2024\n', '1,01/02/2024', '--date-order'],
    ['id;pay\n1;7,5\n2;8\n', '1,7,5', '--decimal-mark'],
    ['id,n\n1,NULL\n2,7\n', '1,NULL', "--null-text 'NULL'"],
    ['id,day\n1,17-JUN-03\n', '1,17-JUN-03', '--date-format'],
  ])('keeps %j as it is written, and names the flag that would not', async (content, row, flag) => {
    const { rows, findings } = await load(content);
    expect([rows[0], findings]).toMatchObject([
      row,
      [{ code: 'KEPT_AS_WRITTEN', remedy: expect.stringContaining(flag) }],
    ]);
  });

  it('names a column that has no name', async () => {
    const { db } = await load(',a\n0,x\n');
    expect(await db.rows('SELECT column1, a FROM t')).toEqual([['0', 'x']]);
  });

  it.each(['name\nSmith, John\nDoe, Jane\n', 'name;price, EUR\nx;1,5\n', 'Who,,Pay\nid,name,pay\n1,a,2\n'])(
    'asks about %j',
    async (content) => {
      const { db, file } = await prepare(content);
      expect(await refused(file, db.url)).toMatchObject({ exitCode: 8, code: 'AMBIGUOUS_LAYOUT' });
    },
  );
});
