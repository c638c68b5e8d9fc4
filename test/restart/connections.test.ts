import { Selector, defineProducer, from, type Row } from '../../src';
import { describeOn, postgres, sqlite } from '../support/databases';
import { attempt, run } from '../support/jobs';
import { atNth, unreliable } from '../support/relay';
import { scratch } from '../support/scratch';
import { codes, csv, ids, idsIn, into, load, schema } from './support';

describeOn(postgres, (kind) => {
  const input = () => scratch({ 'in.csv': csv(100, { 5: 'a,', 50: 'b,' }) }).at('in.csv');
  const good = ids(100).filter((id) => id !== 5 && id !== 50);

  it.each([
    ['at the very first message', 1, /^/, 'before'],
    ['inside a batch', 5, /COPY/, 'after'],
    ['before a commit', 3, /COMMIT\0/, 'before'],
    ['after a commit', 3, /COMMIT\0/, 'after'],
    ['after the last commit', 5, /COMMIT\0/, 'after'],
    ['as the mark is removed', 1, /job_key IN/, 'before'],
  ] as const)('survives a connection dropped %s, with counts that are exact', async (_, nth, pattern, cut) => {
    const db = await kind.create();
    const report = await run(load(input(), await unreliable(db, atNth(nth, pattern, cut))), { maxRejects: 2 });
    expect(report).toMatchObject({ exitCode: 4, read: 100, written: 98, rejected: 2, commits: 5, batches: 10 });
    expect(report.steps[0]).toMatchObject({ status: 'finished', retries: pattern.source === 'job_key IN' ? 0 : 1 });
    expect(report.steps[0].targets[0].rejects.map(({ place }) => place?.line)).toEqual([5, 50]);
    expect(await idsIn(db)).toEqual(good);
    expect(await db.tables()).toEqual(['t']);
  });

  it('does not start over twice when its first commit goes unseen', async () => {
    const db = await kind.create();
    await db.exec("CREATE TABLE t (id integer, note text); INSERT INTO t VALUES (0, 'old')");
    await run(load(input(), await unreliable(db, atNth(1, /COMMIT\0/, 'after'))), { maxRejects: 2, startOver: true });
    expect(await idsIn(db)).toEqual([0, ...good]);
  });

  it.each([
    ['after', 0, [1]],
    ['before', 12, []],
  ] as const)('asks the server about a commit without a mark, cut off %s it arrived', async (cut, exitCode, loaded) => {
    const db = await kind.create();
    await db.exec('CREATE TABLE t (id integer, note text)');
    const once = defineProducer<Row>({ name: 'once', schema, rows: () => [{ id: 1, note: '' }] });
    const report = await attempt(from(once).to(into(await unreliable(db, atNth(1, /COMMIT\0/, cut)))));
    expect(report.exitCode).toBe(exitCode);
    expect(await idsIn(db)).toEqual(loaded);
  });

  it('reads again from a source that dropped its connection', async () => {
    const [source, target] = [await kind.create(), await sqlite.create()];
    await source.exec('CREATE TABLE s AS SELECT generate_series(1, 50) AS id');
    const { url } = await unreliable(source, atNth(1, /COPY/, 'after'));
    expect(codes(await run(from(Selector({ database: url, table: 's' })).to(into(target))))).toEqual(['RETRIED']);
    expect(await idsIn(target)).toEqual(ids(50));
  });

  it('gives up soon on a server that never answers', async () => {
    const report = await attempt(load(input(), await unreliable(await kind.create(), () => 'before')));
    expect(report.exitCode).toBe(12);
    expect(codes(report)).toEqual(['CANNOT_CONNECT']);
  });

  it('retries a deadlock, and never takes it for a bad row', async () => {
    const db = await kind.create();
    await db.exec(`CREATE SEQUENCE calls;
      CREATE FUNCTION flaky() RETURNS boolean LANGUAGE plpgsql AS
        $$ BEGIN IF nextval('calls') = 30 THEN RAISE deadlock_detected; END IF; RETURN true; END $$;
      CREATE TABLE t (id integer, note text CHECK (flaky()))`);
    expect(await run(load(input(), db), { maxRejects: 9 })).toMatchObject({ rejected: 2, steps: [{ retries: 1 }] });
    expect(await idsIn(db)).toEqual(good);
  });

  it('goes on with one instance when two wait on the same key, and rejects the later row', async () => {
    const db = await kind.create();
    // The first transaction is held up until the second has taken its last key.
    await db.exec(`CREATE FUNCTION slow(id integer) RETURNS boolean LANGUAGE sql AS
        $$ SELECT pg_sleep(CASE WHEN id = 1 THEN 0.2 ELSE 0 END) IS NOT NULL $$;
      CREATE TABLE t (id integer PRIMARY KEY CHECK (slow(id)), note text)`);
    const step = load(scratch({ 'in.csv': csv(40, { 21: '20,later' }) }).at('in.csv'), db, { instances: 2 });
    expect(await run(step, { maxRejects: 1 })).toMatchObject({ written: 39, rejected: 1 });
    expect(await db.rows('SELECT note FROM t WHERE id = 20')).toEqual([['row 20']]);
  });

  it('is all or nothing for a user who may not create the log, unless it is put elsewhere', async () => {
    const db = await kind.create();
    const role = `${new URL(db.url).pathname.slice(1)}_user`;
    await db.exec(`CREATE ROLE ${role}; CREATE SCHEMA own AUTHORIZATION ${role}; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
      CREATE TABLE t (id integer, note text); GRANT INSERT ON t TO ${role}`);
    const step = load(input(), { ...db, url: `${db.url}?options=-c%20role%3D${role}` });
    expect(codes(await attempt(step, { maxRejects: 1 }))).toEqual(['NO_RESTART_LOG', 'TOO_MANY_REJECTS']);
    expect(await idsIn(db)).toEqual([]);
    expect((await attempt(step, { maxRejects: 1, logTable: 'own.log' })).written).toBe(39);
    await run(step, { maxRejects: 2, logTable: 'own.log' });
    expect(await idsIn(db)).toEqual(good);
    await db.exec(`DROP OWNED BY ${role} CASCADE; DROP ROLE ${role}`);
  });
});
