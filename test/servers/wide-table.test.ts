// This runs the command, since resident memory is a property of a whole process. It is too slow for `npm test`.
import { postgres, sqlite } from '../support/databases';
import { lobport } from '../support/jobs';

it('copies and verifies 1,500 columns by 60,000 rows in under 256 MB', async () => {
  const [source, target] = [await postgres.create(), await sqlite.create()];
  const columns = Array.from({ length: 1500 }, (_, at) => `n + ${at} AS c${at}`);
  await source.exec(`CREATE UNLOGGED TABLE wide AS SELECT ${columns} FROM generate_series(1, 60000) n`);
  const { code, peakMegabytes } = await lobport(['copy', source.url, target.url, '--verify']);
  expect(code).toBe(0);
  expect(peakMegabytes).toBeLessThan(256);
  const totals = 'SELECT count(*), sum(c0), sum(c1499) FROM wide';
  expect(await target.rows(totals)).toEqual(await source.rows(totals));
}, 300_000);
