// Runs the built command under faults until it says that it has finished, and then checks everything that it left.
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { drawFault, runUnder, seeded, variableFlags, type Fault, type Settings, type Verdict } from './faults';
import { compare, countMarks, query, readRows, writeRows, type Kind, type Row } from './stores';

const LONGEST_NOTE = 40;

/** Rows come in equal pairs, so no key could help. A few are large enough to be spooled, and a few are bad. */
function makeRows(): Row[] {
  const { bytes, below } = seeded(0);
  return Array.from({ length: 100 }, (_, id): Row => {
    const note = id % 23 === 9 ? 'x'.repeat(LONGEST_NOTE + 1) : [null, '', `two\nlines, é ${id}`, `row ${id}`][id % 4];
    return [id, note, id % 3 === 0 ? null : bytes(id % 30 === 10 ? 1_500_000 : below(3000))];
  }).flatMap((row) => [row, row]);
}

const ROWS = makeRows();
const isBad = ([, note]: Row) => (note?.length ?? 0) > LONGEST_NOTE;

export class Harness {
  private readonly folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'test-crash-')));
  private readonly database = `lobport_crash_${randomBytes(6).toString('hex')}`;
  private readonly kinds: Kind[];

  private constructor(private readonly settings: Settings) {
    this.kinds = settings.server ? ['file', 'sqlite', 'postgres'] : ['file', 'sqlite'];
  }

  static async start(settings: Settings) {
    const harness = new Harness(settings);
    if (settings.server) await query(settings.server, `CREATE DATABASE ${harness.database}`);
    for (const kind of harness.kinds) await writeRows(harness.place(kind, harness.folder), ROWS);
    return harness;
  }

  /** Consecutive seeds go through this many pairs of source and target. */
  get pairs() {
    return this.kinds.length ** 2;
  }

  async stop() {
    fs.rmSync(this.folder, { recursive: true });
    if (this.settings.server) await query(this.settings.server, `DROP DATABASE ${this.database} WITH (FORCE)`);
  }

  async trial(seed: number, given?: Fault): Promise<Verdict> {
    const random = seeded(seed);
    const { kinds } = this;
    const [from, to] = [kinds[Math.floor(seed / kinds.length) % kinds.length], kinds[seed % kinds.length]];
    const home = fs.mkdtempSync(path.join(this.folder, 'trial-'));
    const target = this.place(to, home);
    // Half of the jobs have a first step in another database, which must be done exactly once too.
    const audit = !given && random.below(2) === 0 ? `sqlite:${path.join(home, 'audit.db')}` : undefined;
    if (audit) await query(audit, 'CREATE TABLE audit (part INTEGER)');
    if (to === 'postgres') await query(target, 'DROP TABLE IF EXISTS loaded, lobport_log');
    const source = this.place(from, this.folder);
    const variables = { source, target, instances: 1 + random.below(3), append: random.below(2), audit };
    const marksLeft = async () => (await countMarks(target)) + (audit ? await countMarks(audit) : 0);

    const verdict: Verdict = { pair: `${from} to ${to}`, faults: [], problems: [] };
    const calls: Record<string, number> =
      to === 'file'
        ? { write: 160, rename: 1, remove: 6, folder: 4, sync: 4 }
        : { commit: 11, statement: 90, write: 16, sync: 8 };
    const faults = Array.from({ length: 1 + random.below(this.settings.mostFaults) }, () =>
      drawFault(random, calls, from === 'postgres' || to === 'postgres', this.settings),
    );
    const args = ['run', path.join(__dirname, 'job.ts'), '--max-rejects', '100', ...variableFlags(variables)];
    for (const fault of [...(given ? [given] : faults), undefined]) {
      const { code, output, report, struck, wasCutShort } = await runUnder(
        fault,
        args,
        { home, database: this.database },
        this.settings,
      );
      if (fault && struck) verdict.faults.push(fault);
      if (!wasCutShort && code !== 4) verdict.problems.push(`exit code ${code}: ${output}`);
      // Once the report is out and the mark gone, running again would be a new load.
      if (code === 4 || (report?.exitCode === 4 && (await marksLeft()) === 0)) break;
    }
    verdict.problems.push(...(await inspect(home, target, audit).catch((error: Error) => [error.message])));
    if ((await marksLeft()) > 0) verdict.problems.push('a mark is left');
    fs.rmSync(home, { recursive: true });
    return verdict;
  }

  private place(kind: Kind, folder: string) {
    if (kind === 'postgres') return Object.assign(new URL(this.settings.server!), { pathname: this.database }).href;
    return kind === 'file' ? path.join(folder, 'data.csv') : `sqlite:${path.join(folder, 'data.db')}`;
  }
}

async function inspect(home: string, target: string, audit: string | undefined) {
  const loaded = await readRows(target);
  const rejects = path.join(home, audit ? 'crash-step-2.rejects' : 'crash.rejects');
  const rejected = await readRows(path.join(rejects, 'rows.csv'), 2);
  const problems = [
    ...compare(
      'loaded',
      loaded.rows,
      ROWS.filter((row) => !isBad(row)),
    ),
    ...compare('rejected', rejected.rows, ROWS.filter(isBad)),
  ];
  const parts = audit && String(await query(audit, 'SELECT part FROM audit'));
  if (audit && parts !== '1,2') problems.push(`the first step did the parts ${parts}`);
  const expected = [...loaded.files, ...rejected.files, path.join(home, 'audit.db')];
  expected.push(path.join(rejects, 'rows.schema'), path.join(rejects, 'reasons.csv'));
  for (const entry of fs.readdirSync(home, { recursive: true, withFileTypes: true })) {
    const file = path.join(entry.parentPath, entry.name);
    // SQLite's own journal outlasts a kill during the removal of the mark, until the next write.
    const isExpected = entry.isDirectory()
      ? entry.parentPath !== path.join(home, 'tmp')
      : expected.includes(file.replace(/-journal$/, ''));
    if (!isExpected) problems.push(`${path.relative(home, file)} is left`);
  }
  return problems;
}
