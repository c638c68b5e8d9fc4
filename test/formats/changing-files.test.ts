import fs from 'node:fs';
import { gzipSync } from 'node:zlib';
import { DataConnector, Files, Inserter, defineSchema, from, type Producer } from '../../src';
import { openSqlite } from '../support/databases';
import { attempt } from '../support/jobs';
import { scratch } from '../support/scratch';

const schema = defineSchema('v VARCHAR(20000)');
const [OLD, NEW] = ['a', 'b'].map((letter) => letter.repeat(19_999));
/** Far more than a run reads ahead. */
const ROWS = 1000;
const LONG_AGO = new Date('2020-01-01');

const lines = (value: string, rows = ROWS) => Buffer.from(`${value}\n`.repeat(rows));
const records = (value: string) => {
  const record = Buffer.from(`..${value}`);
  record.writeUInt16LE(value.length);
  return Buffer.concat(Array<Buffer>(ROWS).fill(record));
};
const overwrite = (file: string, content: Buffer | string) => fs.writeFileSync(file, content, { flag: 'r+' });

/** Loads a table, and calls `change` when the first row passes. Returns the error's code and the distinct values. */
async function loadWhile(producer: Producer<unknown>, column: string, change: () => void) {
  const database = scratch().at('a.db');
  await openSqlite(database).exec('CREATE TABLE t (v, path, size, modified, content)');
  let rows = 0;
  const { error } = await attempt(
    from(producer)
      .where(() => (rows++ === 0 && change(), true))
      .to(Inserter({ database: `sqlite:${database}`, table: 't', commitRows: 100 })),
  );
  const values = await openSqlite(database).rows(`SELECT DISTINCT CAST(${column} AS TEXT) FROM t`);
  return { code: error?.code, others: values.flat().filter((value) => value !== OLD).length };
}

function oldFiles(files: Record<string, string | Buffer>) {
  const place = scratch(files);
  for (const name of Object.keys(files)) fs.utimesSync(place.at(name), LONG_AGO, LONG_AGO);
  return place;
}

it.each<[string, string, () => Buffer, (file: string) => void, object?]>([
  ['truncated', 'x.csv', () => lines(OLD), (file) => fs.truncateSync(file, 19_000_100)],
  ['overwritten', 'x.csv', () => lines(OLD), (file) => overwrite(file, lines(NEW))],
  ['added to', 'x.csv', () => lines(OLD), (file) => fs.appendFileSync(file, 'aa')],
  [
    'overwritten, in gzip',
    'x.csv.gz',
    () => gzipSync(lines(OLD), { level: 0 }),
    (file) => overwrite(file, gzipSync(lines(NEW), { level: 0 })),
  ],
  ['overwritten, in Latin-1', 'x.csv', () => lines(OLD), (file) => overwrite(file, lines(NEW)), { encoding: 'latin1' }],
  [
    'overwritten, in binary',
    'x.dat',
    () => records(OLD),
    (file) => overwrite(file, records(NEW)),
    { format: 'unformatted' },
  ],
])('fails on a data file that is %s while it loads', async (_, name, content, change, options = {}) => {
  const fileName = oldFiles({ [name]: content() }).at(name);
  const producer = DataConnector.producer({ schema, fileName, ...options });
  expect(await loadWhile(producer, 'v', () => change(fileName))).toEqual({ code: 'FILE_CHANGED', others: 0 });
});

it('fails on a later file of a wildcard that is cut short before its turn', async () => {
  const { at } = oldFiles({ '1.csv': lines(OLD), '2.csv': lines(OLD, 2) });
  const producer = DataConnector.producer({ schema, fileName: at('*.csv') });
  const result = await loadWhile(producer, 'v', () => fs.truncateSync(at('2.csv'), 100));
  expect(result).toEqual({ code: 'FILE_CHANGED', others: 0 });
});

it('reads on from the old file when a new one is renamed into its place', async () => {
  const { at } = oldFiles({ 'x.csv': lines(OLD), next: NEW });
  const producer = DataConnector.producer({ schema, fileName: at('x.csv') });
  expect(await loadWhile(producer, 'v', () => fs.renameSync(at('next'), at('x.csv')))).toEqual({ others: 0 });
});

it.each<[string, string, (folder: string) => Producer<unknown>]>([
  ['a folder', 'content', (directory) => Files.producer({ directory, glob: '*.bin' })],
  [
    'a deferred LOB',
    'v',
    (directoryPath) =>
      DataConnector.producer({ schema: defineSchema('v BLOB AS DEFERRED BY NAME'), directoryPath, fileName: 'x.csv' }),
  ],
])('refuses the file of %s that is overwritten at the same length', async (_, column, producer) => {
  const { at, folder } = oldFiles({ 'a.bin': OLD, 'x.csv': 'a.bin\n' });
  const result = await loadWhile(producer(folder), column, () => overwrite(at('a.bin'), 'bb'));
  expect(result).toEqual({ code: 'LOB_FILE_CHANGED', others: 0 });
});
