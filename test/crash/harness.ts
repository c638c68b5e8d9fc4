// Runs the built command under faults until it says that it has finished, and then checks everything that it left.
import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { countMarks, fingerprint, query, readRows, writeRows, type Kind, type Row } from './stores';

const COMMAND = path.join(__dirname, '../../dist/scripts/cli/main.js');
const LONGEST_NOTE = 40;

export interface Settings {
  /** A PostgreSQL server on which databases may be created. Without one, its pairs are left out. */
  readonly server?: string;
  /** Absent where the server is shared with others. */
  readonly restartServer?: (mode: 'fast' | 'immediate') => void;
  readonly mostFaults: number;
  readonly breakLog?: boolean;
}

export interface Fault {
  readonly blow: 'kill' | 'kill-soon' | 'terminate-backends' | 'restart-server' | 'crash-server';
  readonly kind: string;
  readonly nth: number;
  readonly after: boolean;
}

export interface Verdict {
  readonly pair: string;
  /** Those whose moment came. */
  readonly faults: Fault[];
  readonly problems: string[];
}

function seeded(seed: number) {
  let draws = 0;
  const bytes = (length: number) =>
    createHash('shake128', { outputLength: length }).update(`${seed} ${draws++}`).digest();
  const below = (limit: number) => bytes(4).readUInt32BE() % limit;
  return { bytes, below, pick: <T>(choices: readonly T[]) => choices[below(choices.length)] };
}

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
    const faults = Array.from({ length: 1 + random.below(this.settings.mostFaults) }, () =>
      this.fault(random, from, to),
    );
    for (const fault of [...(given ? [given] : faults), undefined]) {
      const { code, output, report, struck } = await this.run(home, variables, fault);
      if (fault && struck) verdict.faults.push(fault);
      const wasKilled = code === null && struck;
      // A server that is down before it was ever reached is not waited for long.
      const neverReached = struck && report?.error?.code === 'CANNOT_CONNECT';
      if (!wasKilled && !neverReached && code !== 4) verdict.problems.push(`exit code ${code}: ${output}`);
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

  private fault({ pick, below }: ReturnType<typeof seeded>, from: Kind, to: Kind): Fault {
    const blows: Fault['blow'][] = ['kill', 'kill', 'kill', 'kill-soon', 'kill-soon'];
    if (from === 'postgres' || to === 'postgres') blows.push('terminate-backends', 'terminate-backends');
    if (blows.length > 5 && this.settings.restartServer) blows.push(pick(['restart-server', 'crash-server']));
    // About how many calls of each kind a run makes.
    const calls =
      to === 'file'
        ? { write: 160, rename: 1, remove: 6, folder: 4, sync: 4 }
        : { commit: 11, statement: 90, write: 30, sync: 8 };
    const [kind, most] = pick(Object.entries(calls));
    return { blow: pick(blows), kind, nth: 1 + below(most), after: below(2) === 0 };
  }

  private async run(home: string, variables: object, fault: Fault | undefined) {
    const given = Object.entries(variables).flatMap(([name, value]) =>
      value === undefined ? [] : ['-u', `${name}=${value}`],
    );
    const command = [COMMAND, 'run', path.join(__dirname, 'job.ts'), '--json', '--max-rejects', '100', ...given];
    const plan = { ...fault, suicide: fault?.blow === 'kill', breakLog: this.settings.breakLog };
    const child = spawn(process.execPath, command, {
      cwd: home,
      env: {
        ...process.env,
        LOBPORT_TMPDIR: path.join(home, 'tmp'),
        CRASH_PLAN: JSON.stringify(plan),
        // Unlike an argument, this reaches the thread that writes to SQLite too.
        NODE_OPTIONS: `--require ${JSON.stringify(path.join(__dirname, 'moments.js'))}`,
      },
      stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
      timeout: 100_000,
    });
    let [stdout, output] = ['', ''];
    let blow: Promise<unknown> | undefined;
    child.stdout!.on('data', (chunk) => (stdout += chunk));
    child.stderr!.on('data', (chunk) => (output += chunk));
    child.stdio[3]!.on('data', () => (blow = this.strike(fault!, () => child.kill('SIGKILL'))));
    const code = await new Promise<number | null>((resolve) => child.on('close', resolve));
    await blow;
    const report = stdout ? (JSON.parse(stdout) as { exitCode: number; error?: { code: string } }) : undefined;
    return { code, output, report, struck: blow !== undefined };
  }

  private async strike({ blow }: Fault, kill: () => void) {
    const { server, restartServer } = this.settings;
    if (blow === 'kill-soon') kill();
    if (blow === 'restart-server' || blow === 'crash-server')
      restartServer!(blow === 'crash-server' ? 'immediate' : 'fast');
    if (blow !== 'terminate-backends') return;
    await query(server!, 'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1', [this.database]);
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

function compare(what: string, found: Row[], expected: Row[]) {
  const surplus = new Map<string, number>();
  for (const row of found.map(fingerprint)) surplus.set(row, (surplus.get(row) ?? 0) + 1);
  for (const row of expected.map(fingerprint)) surplus.set(row, (surplus.get(row) ?? 0) - 1);
  const total = (sign: number) => [...surplus.values()].reduce((sum, count) => sum + Math.max(0, sign * count), 0);
  return total(1) + total(-1) === 0 ? [] : [`${what} rows: ${total(-1)} lost, ${total(1)} doubled or changed`];
}
