// The timers that only newer servers have.
import { setTimeout as sleep } from 'node:timers/promises';
import { from } from '../../src';
import { codes, counting, ids, idsIn, into } from '../restart/support';
import type { Cluster } from '../support/certificates';
import { startCluster } from '../support/cluster';
import { openPostgres } from '../support/databases';
import { run } from '../support/jobs';

let cluster: Cluster;

beforeAll(async () => {
  cluster = (await startCluster(['fsync = off'], process.env.LOBPORT_TEST_POSTGRES_18_BIN))!;
});
afterAll(() => cluster.stop());

it.each(['transaction_timeout', 'idle_session_timeout'])('loads slowly under %s', async (timer) => {
  const db = openPostgres(cluster.url);
  await db.exec(`DROP TABLE IF EXISTS t; ALTER ROLE lobport RESET ALL; ALTER ROLE lobport SET ${timer} = 500;
    CREATE TABLE t (id integer CHECK (pg_sleep(CASE id WHEN 1 THEN 0.7 ELSE 0 END) IS NOT NULL), note text)`);
  const slow = counting(60, (id) => id === 1 && sleep(700));
  expect(codes(await run(from(slow).to(into(db))))).toEqual([]);
  expect(await idsIn(db)).toEqual(ids(60));
});
