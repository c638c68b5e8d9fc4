import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DataConnector, Selector, from } from '../../src';
import { run } from '../support/jobs';
import { scratch } from '../support/scratch';
import { sqliteWith } from './support';

it.each([
  ["'12345'", '12345\n0\n'],
  ["'''q'''", "'q'\n0\n"],
  ["X'00ff'", '00ff\n30\n'],
])("writes the content of %s to a job's file from a column of mixed classes", async (value, expected) => {
  const db = await sqliteWith(`CREATE TABLE t (v); INSERT INTO t VALUES (${value}), (0)`);
  const fileName = join(scratch().folder, 't.txt');
  await run(from(Selector({ database: db.url, table: 't' })).to(DataConnector.consumer({ fileName, header: false })));
  expect(readFileSync(fileName, 'utf8')).toBe(expected);
});
