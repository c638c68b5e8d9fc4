// A throwaway PostgreSQL cluster on loopback, for the tests and the benchmarks.
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');

/** The folder that holds initdb: the one in LOBPORT_TEST_POSTGRES_BIN, or on the PATH, or where Debian puts it. */
function findPrograms() {
  if (process.env.LOBPORT_TEST_POSTGRES_BIN) return process.env.LOBPORT_TEST_POSTGRES_BIN;
  const debian = '/usr/lib/postgresql';
  const versions = fs.existsSync(debian) ? fs.readdirSync(debian).sort((a, b) => b - a) : [];
  const folders = [
    ...process.env.PATH.split(path.delimiter),
    ...versions.map((version) => path.join(debian, version, 'bin')),
  ];
  return folders.find((folder) => fs.existsSync(path.join(folder, 'initdb')));
}

function freePort() {
  return new Promise((resolve) => {
    const server = net.createServer().listen(0, '127.0.0.1', () => {
      const { port } = server.address();
      server.close(() => resolve(port));
    });
  });
}

/** PostgreSQL refuses to run as root. */
function serverUser() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

/** Undefined if PostgreSQL is not installed. `settings` are lines of postgresql.conf. */
async function startCluster(settings = [], programs = findPrograms()) {
  if (!programs) return undefined;
  const user = serverUser();
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'pg-cluster-'));
  if (user.uid) fs.chownSync(folder, user.uid, user.gid);
  const data = path.join(folder, 'data');
  const run = (program, ...args) =>
    execFileSync(path.join(programs, program), ['-D', data, ...args], { ...user, cwd: folder, stdio: 'pipe' });
  const port = await freePort();
  run('initdb', '--username=lobport', '--auth=trust', '--encoding=UTF8', '--locale=C', '--no-sync');
  const lines = [`port = ${port}`, "listen_addresses = '127.0.0.1'", "unix_socket_directories = ''", ...settings];
  fs.appendFileSync(path.join(data, 'postgresql.conf'), `${lines.join('\n')}\n`);
  const control = (...args) => run('pg_ctl', '--wait', '--log', path.join(folder, 'log'), ...args);
  control('start');
  return {
    url: `postgres://lobport@127.0.0.1:${port}/postgres`,
    port,
    data,
    user,
    /** `immediate` is a crash: the server recovers from its log. */
    restart: (mode = 'fast') => control('--mode', mode, 'restart'),
    stop() {
      control('--mode', 'immediate', 'stop');
      fs.rmSync(folder, { recursive: true });
    },
  };
}

module.exports = { findPrograms, freePort, serverUser, startCluster };
