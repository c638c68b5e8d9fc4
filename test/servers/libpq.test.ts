// Each URL and set of variables must lead lobport where it leads psql 18, or nowhere if psql is refused.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { Selector } from '../../src';
import { certify, secure, type Cluster } from '../support/certificates';
import { freePort, startCluster } from '../support/cluster';
import { openPostgres } from '../support/databases';
import { withVariables } from '../support/environment';
import { collect } from '../support/jobs';
import { scratch } from '../support/scratch';

const PROGRAMS = process.env.LOBPORT_TEST_POSTGRES_18_BIN as string;
const ARRIVAL = `SELECT concat_ws(' ', CASE WHEN pg_is_in_recovery() THEN 'standby' ELSE 'primary' END, session_user,
  version, client_dn, current_setting('TimeZone'), 'month', extract(month FROM date '01/02/2024'),
  current_setting('geqo'), current_setting('work_mem')) AS arrival FROM pg_stat_ssl WHERE pid = pg_backend_pid()`;

const { at, write, folder } = scratch();
let primary: Cluster;
let standby: Cluster;
let closedPort: number;

/** In a case, PRIMARY, STANDBY and CLOSED stand for ports, and FILES for the scratch folder. */
const filledIn = (text: string) =>
  text
    .replaceAll('PRIMARY', `${primary.port}`)
    .replaceAll('STANDBY', `${standby.port}`)
    .replaceAll('CLOSED', `${closedPort}`)
    .replaceAll('FILES', folder);

const variablesIn = (text: string): Record<string, string> =>
  Object.fromEntries(text ? text.split(' ').map((pair) => filledIn(pair).split(/=(.*)/, 2)) : []);

function byPsql(url: string, variables: string) {
  const env = { HOME: folder, ...variablesIn(variables) };
  const { status, stdout } = spawnSync(path.join(PROGRAMS, 'psql'), ['-XAtwc', ARRIVAL, filledIn(url)], { env });
  return status === 0 ? String(stdout).trim() : 'refused';
}

/** Where lobport arrived, or else its error. */
function byLobport(url: string, variables: string) {
  return withVariables(variablesIn(variables), async () => {
    const [{ arrival }] = await collect(Selector({ database: filledIn(url), query: ARRIVAL }));
    return arrival as string;
  }).catch((error: Error) => error);
}

beforeAll(async () => {
  const settings = ['fsync = off', "timezone = 'UTC'"];
  primary = (await startCluster([...settings, "ssl_ca_file = 'client.crt'"], PROGRAMS))!;
  standby = (await startCluster(settings, PROGRAMS))!;
  closedPort = await freePort();
  fs.writeFileSync(path.join(standby.data, 'standby.signal'), '');
  standby.restart();
  await openPostgres(primary.url).exec(`CREATE ROLE scram LOGIN PASSWORD 'secret'; CREATE ROLE client LOGIN;
    CREATE ROLE kerberos LOGIN; CREATE ROLE clear LOGIN PASSWORD 'secret';
    SET password_encryption = md5; CREATE ROLE hashed LOGIN PASSWORD 'secret'`);
  certify(at('root'));
  certify(at('server'), at('root'));
  certify(at('other'));
  certify(at('client'));
  fs.copyFileSync(at('client.crt'), path.join(primary.data, 'client.crt'));
  const methods = { lobport: 'trust', scram: 'scram-sha-256', clear: 'password', hashed: 'md5', kerberos: 'gss' };
  const rules = Object.entries(methods).map(([user, method]) => `host all ${user} 127.0.0.1/32 ${method}`);
  secure(primary, at('server'), [...rules, 'hostssl all client 127.0.0.1/32 cert']);

  const openssl = (command: string) => execFileSync('openssl', command.split(' '), { cwd: folder, stdio: 'pipe' });
  openssl('pkey -in client.key -aes128 -passout pass:phrase -out locked.key');
  write('ca.conf', '[ca]\ndefault_ca = own\n[own]\ndatabase = revoked\ndefault_md = sha256\ndefault_crl_days = 1\n');
  write('revoked', '');
  const authority = 'ca -config ca.conf -cert root.crt -keyfile root.key';
  openssl(`${authority} -gencrl -out empty.crl`);
  openssl(`${authority} -revoke server.crt`);
  fs.mkdirSync(at('lists'));
  openssl(`${authority} -gencrl -out lists/revoked.crl`);
  openssl('rehash lists');
  fs.chmodSync(write('pass', '127.0.0.1:*:*:scram:secret\n'), 0o600);
  const service = (name: string, port: string) =>
    filledIn(`# A comment.\n[${name}]\nhost=127.0.0.1\nport=${port}\nuser=lobport\ndbname=postgres\n\n`);
  write('services', service('main', 'PRIMARY') + service('copy', 'STANDBY') + '[broken]\nhots=127.0.0.1\n');
  write('pg_service.conf', service('shared', 'STANDBY'));
});
afterAll(() => [primary, standby].forEach((cluster) => cluster.stop()));

const as = (user: string, query = '') => `postgres://${user}@127.0.0.1:PRIMARY/postgres?${query}`;
const among = (ports: string, query = '') =>
  `postgres://lobport@${ports.replace(/\w+/g, '127.0.0.1:$&')}/postgres?${query}`;
const SERVICES = 'PGSERVICEFILE=FILES/services PGSYSCONFDIR=FILES';
const VERIFIED = 'sslmode=verify-full&sslrootcert=FILES/root.crt';

it.each([
  ['postgres://', `${SERVICES} PGSERVICE=copy PGHOST=127.0.0.1 PGPORT=PRIMARY`],
  ['postgres://?service=main', `${SERVICES} PGSERVICE=copy`],
  ['postgres://?service=main&port=STANDBY', SERVICES],
  ['postgres://?service=shared', SERVICES],
  [among('CLOSED,STANDBY,PRIMARY'), ''],
  [among('STANDBY,PRIMARY', 'target_session_attrs=read-write'), ''],
  [among('STANDBY,PRIMARY'), 'PGTARGETSESSIONATTRS=primary'],
  [among('PRIMARY,STANDBY', 'target_session_attrs=read-only'), ''],
  [among('PRIMARY,STANDBY', 'target_session_attrs=prefer-standby'), ''],
  [among('CLOSED,PRIMARY', 'target_session_attrs=prefer-standby&load_balance_hosts=random'), ''],
  [as('lobport', 'host=localhost&hostaddr=127.0.0.1'), ''],
  [as('lobport'), 'PGTZ=Asia/Tokyo PGDATESTYLE=SQL,DMY PGGEQO=off PGCLIENTENCODING=utf8'],
  [as('lobport', 'options=-c%20work_mem%3D7MB%20--timezone%3DEurope/Paris'), 'PGTZ=Asia/Tokyo'],
  [as('lobport', 'require_auth=none&gssencmode=disable&keepalives=0'), ''],
  [as('scram:secret'), 'PGCHANNELBINDING=require PGREQUIREAUTH=scram-sha-256'],
  [as('scram:secret', 'sslmode=disable&require_auth=!md5,!none'), ''],
  [as('hashed:secret', 'require_auth=md5,password'), ''],
  [as('scram', 'passfile=FILES/pass'), ''],
  [as('lobport', 'sslmode=require&sslnegotiation=direct'), ''],
  [as('lobport', 'ssl_max_protocol_version=TLSv1.2'), ''],
  [as('lobport', 'sslrootcert=FILES/other.crt'), ''],
  [as('lobport', `${VERIFIED}&sslcrl=FILES/empty.crl`), ''],
  [as('client', 'sslcert=FILES/client.crt&sslkey=FILES/locked.key&sslpassword=phrase'), ''],
])('arrives where psql does with %s %s', async (url, variables) => {
  const expected = byPsql(url, variables);
  expect(expected).not.toBe('refused');
  expect(await byLobport(url, variables)).toBe(expected);
});

it.each([
  [as('lobport', 'sslrootcert=system'), '', /certificate/],
  [as('lobport', 'sslrootcert=system&sslmode=require'), '', /verify-full/],
  [among('STANDBY'), 'PGSSLROOTCERT=system', /does not support SSL/],
  [among('STANDBY'), 'PGREQUIRESSL=1', /does not support SSL/],
  [among('STANDBY', 'ssl=true'), '', /does not support SSL/],
  [as('lobport', `${VERIFIED}&host=localhost&hostaddr=127.0.0.1`), '', /does not match/],
  [as('lobport', VERIFIED), 'PGSSLCRL=FILES/lists/revoked.crl', /revoked/],
  [as('lobport', VERIFIED), 'PGSSLCRLDIR=FILES/lists', /revoked/],
  [as('lobport', 'sslnegotiation=direct'), '', /sslmode=require/],
  [as('client', 'sslcert=FILES/client.crt&sslkey=FILES/client.key'), 'PGSSLCERTMODE=disable', /certificate/],
  [as('lobport'), `${SERVICES} PGSERVICE=missing`, /not defined/],
  [as('lobport', 'service=broken'), SERVICES, /Line 16/],
  [among('STANDBY,CLOSED', 'target_session_attrs=read-write'), '', /not read-write/],
  [among('PRIMARY,STANDBY', 'user=scram&password=wrong'), '', /password authentication failed/],
  [as('lobport', 'host=127.0.0.1,127.0.0.1&port=PRIMARY,PRIMARY,PRIMARY'), '', /differ in length/],
  [as('lobport'), 'PGCHANNELBINDING=require', /channel_binding/],
  [as('hashed:secret'), 'PGCHANNELBINDING=require', /channel_binding/],
  [as('scram:secret', 'sslmode=disable'), 'PGCHANNELBINDING=require', /channel_binding/],
  [as('lobport'), 'PGREQUIREAUTH=scram-sha-256', /is \\"none/],
  [as('clear:wrong'), 'PGREQUIREAUTH=!password', /require_auth does not allow/],
  [as('lobport'), 'PGREQUIREAUTH=none,!md5', /require_auth is not valid/],
  [as('lobport'), 'PGTZ=Nowhere', /CANNOT_CONNECT.*Nowhere/],
  [as('lobport'), 'PGCONNECT_TIMEOUT=soon', /PGCONNECT_TIMEOUT/],
  [as('lobport'), 'PGGSSENCMODE=require', /PGGSSENCMODE/],
  [as('kerberos'), 'PGGSSENCMODE=disable KRB5_CONFIG=FILES/none', /GSSAPI/],
])('is refused as psql is with %s %s', async (url, variables, reason) => {
  expect(byPsql(url, variables)).toBe('refused');
  expect(String(await byLobport(url, variables))).toMatch(reason);
});

it.each([
  [as('lobport'), 'PGCLIENTENCODING=LATIN1', 'PGCLIENTENCODING'],
  [as('lobport'), 'PGSSLSNI=0', 'PGSSLSNI'],
  [as('lobport'), 'PGMINPROTOCOLVERSION=3.2', 'PGMINPROTOCOLVERSION'],
  [as('lobport', 'tcp_user_timeout=5000'), '', 'tcp_user_timeout'],
])('refuses by name what it cannot honour in %s %s', async (url, variables, name) => {
  expect(String(await byLobport(url, variables))).toMatch(new RegExp(`cannot connect to PostgreSQL as .*${name}`));
});
