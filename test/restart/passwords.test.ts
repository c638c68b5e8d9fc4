// Logging in to a server of its own, which asks for a password and has a self-signed certificate.
import fs from 'node:fs';
import { Selector } from '../../src';
import { certify, secure, type Cluster } from '../support/certificates';
import { findPrograms, startCluster } from '../support/cluster';
import { describeOn, openPostgres, postgres } from '../support/databases';
import { withVariables } from '../support/environment';
import { collect, lobport } from '../support/jobs';
import { scratch } from '../support/scratch';

const PASSWORD = 'hunter2:p@ss';

describeOn({ ...postgres, available: Boolean(findPrograms()) }, () => {
  let cluster: Cluster;
  const { at, write, folder } = scratch();
  const url = (settings = '', user = `reader:${encodeURIComponent(PASSWORD)}`) =>
    `postgres://${user}@127.0.0.1:${cluster.port}/postgres?${settings}`;

  /** Whether the connection is encrypted, or why there is none. */
  async function connect(database: string, variables: Record<string, string> = {}) {
    const query = 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()';
    return withVariables(variables, () => collect(Selector({ database, query }))).then(([{ ssl }]) => ssl, String);
  }

  beforeAll(async () => {
    cluster = (await startCluster(['fsync = off', 'password_encryption = scram-sha-256']))!;
    await openPostgres(cluster.url).exec(`CREATE ROLE reader LOGIN SUPERUSER PASSWORD '${PASSWORD}'`);
    certify(at('server'));
    certify(at('other'));
    secure(cluster, at('server'), [
      'host all lobport 127.0.0.1/32 trust',
      'host all reader 127.0.0.1/32 scram-sha-256',
    ]);
  });
  afterAll(() => cluster.stop());

  it('honours each sslmode', async () => {
    expect(await connect(url())).toBe(true);
    expect(await connect(url('sslmode=disable'))).toBe(false);
    expect(await connect(url('sslmode=allow'))).toBe(false);
    expect(await connect(url('sslmode=require'))).toBe(true);
    expect(await connect(url(`sslmode=require&sslrootcert=${at('other.crt')}`))).toMatch(/certificate/);
    expect(await connect(url('sslmode=verify-full'))).toMatch(/certificate/);
    expect(await connect(url('sslrootcert=system'))).toMatch(/certificate/);
    const trusting = `sslrootcert=${at('server.crt')}`;
    expect(await connect(url(`sslmode=verify-full&${trusting}`))).toBe(true);
    expect(await connect(url(`sslmode=verify-ca&${trusting}&host=localhost`))).toBe(true);
    expect(await connect(url(`sslmode=verify-full&${trusting}&host=localhost`))).toMatch(/does not match/);
  });

  it('takes what the URL lacks from the PG* variables and .pgpass', async () => {
    const variables = { PGHOST: '127.0.0.1', PGPORT: `${cluster.port}`, PGUSER: 'reader', PGDATABASE: 'postgres' };
    expect(await connect('postgres://', { ...variables, PGPASSWORD: PASSWORD, PGSSLMODE: 'disable' })).toBe(false);
    expect(await connect(url('', 'reader'), { PGPASSFILE: at('none') })).toMatch(/asks for a password/);
    fs.chmodSync(
      write('pgpass', `*:1:*:*:wrong\n127.0.0.1:*:postgres:reader:${PASSWORD.replace(':', '\\:')}\n`),
      0o600,
    );
    expect(await connect(url('', 'reader'), { PGPASSFILE: at('pgpass') })).toBe(true);
  });

  it('shows no password in output, errors, JSON, stack traces or the log table', async () => {
    write('in.csv', '1\n2\n3\n');
    const job = write(
      'job.ts',
      `import { DataConnector, Inserter, defineJob, defineSchema, from, z } from 'lobport';
      export default defineJob({ name: 'leaky', variables: { db: z.string() }, steps: ({ db }) => [
        from(DataConnector.producer({ schema: defineSchema('id INTEGER'), fileName: 'in.csv' }))
          .where(({ id }) => { if (id === 3) throw new Error('cannot use ' + db); return true; })
          .to(Inserter({ database: db, table: 't', create: true, commitRows: 1 })),
      ] });`,
    );
    const urls = {
      CALLBACK_FAILED: url(),
      CANNOT_CONNECT: url('', 'reader:hunter2'),
      INVALID_URL: url('pasword=hunter2'),
    };
    for (const [code, db] of Object.entries(urls)) {
      const { stdout, stderr } = await lobport(['run', job, '-u', `db=${db}`, '--json', '--debug'], { cwd: folder });
      expect(JSON.parse(stdout).error.code).toBe(code);
      expect(stdout + stderr).not.toContain('hunter2');
    }
    const log = await openPostgres(cluster.url).rows('SELECT * FROM lobport_log');
    expect(log).toHaveLength(1);
    expect(String(log)).not.toContain('hunter2');
  });
});
