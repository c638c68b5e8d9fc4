import fs from 'node:fs';
import { copy, type CopyOptions } from '../../src';
import { sqlite } from '../support/databases';
import { scratch } from '../support/scratch';
import { copied, refused } from './support';

/** Loads rows of `id;v;s`, of which some are rejected, and mends their ids and their `s` as a user would. */
async function rejectAndMend(type: string, rows: string, options: CopyOptions) {
  const [db, folder] = [await sqlite.create(), scratch()];
  await db.exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, v ${type}, s VARCHAR(3)); INSERT INTO t (id) VALUES (0)`);
  const append = { table: 't', mode: 'append' } as const;
  const settings = { ...append, ...options, maxRejects: 9, rejectDirectory: folder.at('rejects') };
  const report = await copy(folder.write('t.csv', `id;v;s\n${rows}`), db.url, settings);
  const file = `${report.steps[0].targets[0].rejectsPath}/rows.csv`;
  const saved = fs.readFileSync(file, 'utf8');
  fs.writeFileSync(file, saved.replaceAll('toolong', 'ok').replace(/^0,/m, '9,').replaceAll(',extra', ''));
  const values = async () => (await db.rows('SELECT v FROM t WHERE id > 0 ORDER BY id')).flat();
  return { saved, values, reload: [file, db.url, append] as const };
}

it.each<[string, string, CopyOptions, string]>([
  ['DECIMAL(8,3)', '1.234', { decimalMark: ',' }, '1234'],
  ['DECIMAL(8,3)', '1,234', { decimalMark: ',' }, '1.234'],
  ['DATE', '01/02/2024', { dateOrder: 'dmy' }, '2024-02-01'],
  ['DATE', '2024-01-02', { dateFormat: 'YYYY-DD-MM' }, '2024-02-01'],
  ['TIMESTAMPTZ', '2024-02-01 10:00', { utcOffset: '+02:00' }, '2024-02-01 10:00:00+02:00'],
])('saves the %s %s in one spelling, whatever its row was rejected for', async (type, written, options, meant) => {
  const rows = `1;${written};toolong\n0;${written};a\n`;
  const { saved, values, reload } = await rejectAndMend(type, rows, options);
  expect(saved).toBe(`id,v,s\n1,${meant},toolong\n0,${meant},a\n`);
  await copied(...reload);
  expect(await values()).toEqual([meant, meant]);
});

it.each<[string, string, CopyOptions]>([
  ['DECIMAL(8,3)', '1;1.5;a', { decimalMark: ',' }],
  ['DECIMAL(8,3)', '1;1.5;toolong', { decimalMark: ',' }],
  ['DECIMAL(8,3)', '1;1.234;a;extra', { decimalMark: ',' }],
  ['DATE', '1;2024-01-13;a', { dateFormat: 'YYYY-DD-MM' }],
  ['DATE', '1;2024-01-02;a;extra', { dateFormat: 'YYYY-DD-MM' }],
])('does not reload the %s of %s, which was never read', async (type, row, options) => {
  const { values, reload } = await rejectAndMend(type, `${row}\n`, options);
  expect(await refused(...reload)).toMatchObject({
    message: expect.stringContaining('UNREAD'),
    place: { column: 'v' },
  });
  expect(await values()).toEqual([]);
});

it('does not apply --decimal-mark to a saved number a second time', async () => {
  const { values, reload } = await rejectAndMend('DECIMAL(8,3)', '0;1,234;a\n', { decimalMark: ',' });
  const [file, url, append] = reload;
  expect(await refused(file, url, { ...append, decimalMark: ',' })).toMatchObject({ code: 'SPELLING_IS_EXACT' });
  expect(await values()).toEqual([]);
});

it('takes --decimal-mark for rows that were rejected for the lack of it', async () => {
  const { values, reload } = await rejectAndMend('DECIMAL(8,3)', '1;1,5;a\n', {});
  const [file, url, append] = reload;
  await copied(file, url, { ...append, decimalMark: ',' });
  expect(await values()).toEqual(['1.5']);
});

it.each<[string, CopyOptions, string | null]>([
  ['a  ', { trim: true }, 'a'],
  ['?  ', { trim: true, nullText: '?' }, null],
  ['?', { nullText: '?' }, null],
  ['', { nullText: '?' }, ''],
  ['a\\tb\\\\', { backslashes: 'postgres' }, 'a\tb\\'],
  ['\\N', { backslashes: 'mysql' }, null],
])('saves %j as %j reads it, even in a record with a field too many', async (written, options, meant) => {
  const { values, reload } = await rejectAndMend('TEXT', `1;${written};toolong\n2;${written};a;extra\n`, options);
  await copied(...reload);
  expect(await values()).toEqual([meant, meant]);
});
