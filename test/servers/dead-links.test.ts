// A proxy stops passing bytes on, and keeps its sockets open.
import { DDL, Selector, defineProducer, from, type Row } from '../../src';
import { codes, counting, csv, gate, ids, idsIn, into, load, schema } from '../restart/support';
import { postgres, sqlite, type DatabaseKind, type TestDatabase } from '../support/databases';
import { impatiently } from '../support/environment';
import { attempt, lobport, run, startCommand } from '../support/jobs';
import { atNth, unreliable, type Cut } from '../support/relay';
import { scratch } from '../support/scratch';
import { behindPooler } from './pooler';

const input = () => scratch({ 'in.csv': csv(100) }).at('in.csv');
const KEYED_TABLE = 'CREATE TABLE t (id integer PRIMARY KEY, note text)';
/** A program that is started with this gives its machine another name. */
const ELSEWHERE = { 'host.js': "require('node:os').hostname = () => 'elsewhere';" };

/** Freezes a connection at the COMMIT that follows the nth message of some kind. */
function freezeCommitAfter(nth: number, pattern: RegExp) {
  const isTheOne = atNth(nth, pattern, 'freeze');
  let committing: object | undefined;
  return (message: string, connection: object): Cut => {
    if (isTheOne(message)) committing = connection;
    return connection === committing && message.includes('COMMIT\0') ? 'freeze' : undefined;
  };
}

/** Freezes every connection, old and new, from the second commit of rows. After `thaw`, new ones work again. */
function outage() {
  const { reached, pass } = gate();
  const starts = freezeCommitAfter(2, /SET checkpoint_state/);
  const [seen, frozen] = [new Set<object>(), new Set<object>()];
  let state: 'coming' | 'on' | 'over' = 'coming';
  const decide = (message: string, connection: object): Cut => {
    seen.add(connection);
    if (state === 'coming' && starts(message, connection)) {
      state = 'on';
      void pass();
    }
    if (state === 'on') for (const open of seen) frozen.add(open);
    return frozen.has(connection) ? 'freeze' : undefined;
  };
  return { decide, began: reached, thaw: () => void (state = 'over') };
}

/** Kills a copy while its link is frozen, so that its sessions stay, with their locks. Returns the same command. */
async function killedBehindDeadLink(db: TestDatabase, env: NodeJS.ProcessEnv = {}): Promise<string[]> {
  await db.exec(KEYED_TABLE);
  const { decide, began, thaw } = outage();
  const source = scratch({ 'in.csv': `id,note\n${csv(100)}` }).at('in.csv');
  const { url } = await unreliable(db, decide);
  const command = ['copy', source, url, ...'--table t --mode append --batch-rows 10 --commit-rows 20'.split(' ')];
  const { child, finished } = startCommand(command, { env });
  await Promise.race([began, finished.then(({ stderr }) => Promise.reject(new Error(stderr)))]);
  child.kill('SIGKILL');
  await finished;
  thaw();
  return command;
}

function deadLinkTests(kind: DatabaseKind) {
  it.each([
    ['inside a batch', 3, /COPY/],
    ['as the mark is saved', 2, /SET checkpoint_state/],
    ['as the job is claimed', 1, /INSERT INTO "lobport_log"/],
  ])('goes on after one link freezes %s, whatever its session has locked', async (_, nth, pattern) => {
    const db = await kind.create();
    await db.exec(KEYED_TABLE);
    const step = load(input(), await unreliable(db, atNth(nth, pattern, 'freeze')), { instances: 1 });
    expect(codes(await impatiently(() => run(step)))).toContain('RETRIED');
    expect(await idsIn(db)).toEqual(ids(100));
    expect(await db.tables()).toEqual(['t']);
  });

  it('leaves no lock on the log when the very last link freezes', async () => {
    const db = await kind.create();
    await impatiently(async () => run(load(input(), await unreliable(db, atNth(1, /DROP TABLE/, 'freeze')))));
    expect(
      await db.rows(
        "SELECT pid FROM pg_locks JOIN pg_database ON oid = database WHERE datname = current_database() AND relation = 'lobport_log'::regclass",
      ),
    ).toEqual([]);
  });

  it('finds out that a commit without a mark never arrived', async () => {
    const db = await kind.create();
    await db.exec(KEYED_TABLE);
    const once = defineProducer<Row>({ name: 'once', schema, rows: () => [{ id: 1, note: '' }] });
    const target = await unreliable(db, freezeCommitAfter(1, /COPY/));
    expect((await impatiently(() => attempt(from(once).to(into(target))))).error?.code).toBe('CONNECTION_LOST');
    expect(await idsIn(db)).toEqual([]);
  });

  it('reads again from a source whose link froze', async () => {
    const [source, target] = [await kind.create(), await sqlite.create()];
    await source.exec('CREATE TABLE s AS SELECT generate_series(1, 50) AS id');
    const { url } = await unreliable(source, atNth(1, /COPY/, 'freeze'));
    await impatiently(() => run(from(Selector({ database: url, table: 's' })).to(into(target))));
    expect(await idsIn(target)).toEqual(ids(50));
  });

  it('leaves a slow statement alone', async () => {
    const db = await kind.create();
    const step = DDL({ database: db.url, statements: 'CREATE TABLE t AS SELECT 1 AS id FROM pg_sleep(0.8)' });
    expect(codes(await impatiently(() => run(step)))).toEqual([]);
    expect(await idsIn(db)).toEqual([1]);
  });

  it('fails when no link works, and is not held up by its own sessions afterwards', async () => {
    const db = await kind.create();
    await db.exec(KEYED_TABLE);
    const { decide, thaw } = outage();
    const { url } = await unreliable(db, decide);
    const step = load(input(), { ...db, url: `${url}&connect_timeout=1` }, { instances: 1 });
    expect((await impatiently(() => attempt(step), 0.05)).error?.code).toBe('CANNOT_CONNECT');
    thaw();
    expect(codes(await run(step))).toEqual(['RESUMED']);
    expect(await idsIn(db)).toEqual(ids(100));
  });

  it('ends the sessions of a run that was killed on this machine', async () => {
    const db = await kind.create();
    expect(await lobport(await killedBehindDeadLink(db))).toMatchObject({ code: 0 });
    expect(await idsIn(db)).toEqual(ids(100));
  });

  it('names the sessions of a run on another machine, and ends them once they have long been silent', async () => {
    const db = await kind.create();
    const command = await killedBehindDeadLink(db, { NODE_OPTIONS: `--require ${scratch(ELSEWHERE).at('host.js')}` });
    const [[pid]] = await db.rows(
      "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'",
    );
    const { error } = JSON.parse((await lobport([...command, '--json'])).stdout);
    expect(error.code).toBe('JOB_RUNNING');
    expect(error.message).toMatch(new RegExp(`process \\d+ on elsewhere, with PostgreSQL's session.* ${pid} \\(`));
    expect(error.remedy).toContain(`pg_terminate_backend(${pid})`);
    expect(await lobport(command, { env: { LOBPORT_PATIENCE_SECONDS: '0.02' } })).toMatchObject({ code: 0 });
    expect(await idsIn(db)).toEqual(ids(100));
  });

  it('does not take a run that waits for its source for a dead one', async () => {
    const db = await kind.create();
    const { reached, open, pass } = gate();
    await impatiently(async () => {
      const first = run(from(counting(50, pass)).to(into(db)));
      await reached;
      await db.exec('SELECT pg_sleep(0.6)');
      expect((await attempt(from(counting(50, () => undefined)).to(into(db)))).error?.code).toBe('JOB_RUNNING');
      open();
      await first;
    }, 0.05);
    expect(await idsIn(db)).toEqual(ids(50));
  });
}

describe('to the server itself', () => deadLinkTests(postgres));
describe('to a pooler', () => deadLinkTests(behindPooler()));
