// A PgBouncer in transaction mode, on loopback, in front of the tests' PostgreSQL.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { freePort, serverUser } from '../support/cluster';
import { postgres, type DatabaseKind, type TestDatabase } from '../support/databases';
import { scratch } from '../support/scratch';

export interface PooledDatabase extends TestDatabase {
  /** `url` goes through the pooler. This, like the methods, goes to the server itself. */
  readonly directUrl: string;
}

/** Databases behind a pooler that lasts as long as the enclosing group of tests. `settings` are lines of its file. */
export function behindPooler(...settings: string[]) {
  let port: number;
  let stop: () => Promise<unknown>;

  beforeAll(async () => {
    const server = new URL(process.env.LOBPORT_TEST_POSTGRES as string);
    port = await freePort();
    const { folder, write } = scratch();
    fs.chmodSync(folder, 0o755);
    const lines = [
      '[databases]',
      `* = host=${server.hostname} port=${server.port || 5432}`,
      '[pgbouncer]',
      'listen_addr = 127.0.0.1',
      `listen_port = ${port}`,
      'unix_socket_dir =',
      'auth_type = trust',
      `auth_file = ${write('users', `"${server.username}" "${decodeURIComponent(server.password)}"\n`)}`,
      'pool_mode = transaction',
      // Consecutive transactions of one client then get different sessions, as they do on a busy pooler.
      'server_round_robin = 1',
      // Each test has a database of its own, and so leaves a pool behind.
      'server_idle_timeout = 3',
      ...settings,
    ];
    const pooler = spawn('pgbouncer', [write('pgbouncer.ini', `${lines.join('\n')}\n`)], {
      ...serverUser(),
      env: { PATH: [process.env.PATH, '/usr/sbin'].join(path.delimiter) },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    stop = () => (pooler.kill('SIGKILL') ? once(pooler, 'exit') : Promise.resolve());
    await new Promise((resolve, reject) => {
      let log = '';
      pooler.stderr.on('data', (text) => (log = log.slice(-1000) + text).includes('process up') && resolve(log));
      pooler.on('error', reject).on('exit', () => reject(new Error(log)));
    });
  });
  afterAll(() => stop());

  return {
    ...postgres,
    async create(): Promise<PooledDatabase> {
      const db = await postgres.create();
      return { ...db, url: Object.assign(new URL(db.url), { host: `127.0.0.1:${port}` }).href, directUrl: db.url };
    },
  } satisfies DatabaseKind;
}
