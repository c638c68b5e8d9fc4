// Plays the scenario of a seed, and has the target judged after every run.
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import type { CopyOptions, CopyReport } from '../../src';
import { Judge } from './judge';
import type { Abort, Dialect, Scenario, Side } from './model';
import { generate } from './scenario';
import { postgresStore, sqliteStore, type Store } from './stores';

export type Copy = (source: string, target: string, options: CopyOptions) => Promise<CopyReport>;

export interface Verdict {
  readonly seed: number;
  readonly title: string;
  /** The SQL and the copies, in the order in which they ran. */
  readonly story: readonly string[];
  readonly problems: readonly string[];
  /** The first run was stopped by its obstacle. */
  readonly wasStopped: boolean;
  /** Why the last run did not end with exit 0. Without one, the target was compared in full. */
  readonly refusal?: { readonly code: string; readonly message: string };
}

function refusalIn({ exitCode, error, findings, verifications }: CopyReport): Verdict['refusal'] {
  if (exitCode === 0) return undefined;
  const cause = error ?? findings.find(({ severity }) => severity === 'error' || severity === 'warning');
  return cause ?? { code: 'verify', message: JSON.stringify(verifications?.find(({ equal }) => !equal)) };
}

/** Options that abort a run. A step as short as these reports its progress once, when it ends. */
function aborting({ afterSteps, milliseconds }: Abort): CopyOptions {
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  let ended = 0;
  if (afterSteps === 0) setTimeout(abort, milliseconds);
  const onProgress = (): void => {
    if (++ended !== afterSteps) return;
    if (milliseconds > 0) setTimeout(abort, milliseconds);
    else abort();
  };
  return { signal: controller.signal, onProgress };
}

export class Harness {
  private constructor(
    private readonly copy: Copy,
    private readonly folder: string,
    private readonly stores: Readonly<Record<Side, Partial<Record<Dialect, Store>>>>,
  ) {}

  /** `server` is a superuser's URL on PostgreSQL. Without it, only the seeds that need none can be tried. */
  static async start(copy: Copy, server?: string): Promise<Harness> {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'test-generated-'));
    const storesOf = async (side: Side): Promise<Partial<Record<Dialect, Store>>> => ({
      sqlite: sqliteStore(path.join(folder, `${side}.db`)),
      ...(server && { postgres: await postgresStore(server, `lobport_${side}_${randomBytes(6).toString('hex')}`) }),
    });
    return new Harness(copy, folder, { source: await storesOf('source'), target: await storesOf('target') });
  }

  async stop(): Promise<void> {
    for (const stores of Object.values(this.stores)) for (const store of Object.values(stores)) await store.close();
    fs.rmSync(this.folder, { recursive: true });
  }

  async trial(seed: number): Promise<Verdict> {
    const scenario = generate(seed);
    const { dialects, options } = scenario;
    const [source, target] = [this.stores.source[dialects.source], this.stores.target[dialects.target]];
    if (!source || !target) throw new Error(`Seed ${seed} needs PostgreSQL.`);
    const title = `${dialects.source} to ${dialects.target}, ${options.mode ?? 'no mode'}`;
    const story: string[] = [];
    try {
      return { seed, title, story, ...(await this.play(scenario, { source, target }, story)) };
    } catch (error) {
      return { seed, title, story, problems: [`the seed could not be played: ${String(error)}`], wasStopped: false };
    } finally {
      await Promise.all([source.empty(), target.empty()]);
    }
  }

  private async play(
    scenario: Scenario,
    stores: Record<Side, Store>,
    story: string[],
  ): Promise<Omit<Verdict, 'seed' | 'title' | 'story'>> {
    const { setup, obstacle, changes } = scenario;
    const problems: string[] = [];
    const execute = async (side: Side, statements: readonly string[]): Promise<void> => {
      story.push(`-- On the ${side}:`, ...statements.map((statement) => `${statement};`));
      await stores[side].run(statements);
    };
    await execute('source', setup.source);
    await execute('target', setup.target);
    const judge = await Judge.start(scenario, stores);
    const run = async (more: CopyOptions = {}): Promise<CopyReport> => {
      const options = { ...scenario.options, ...more };
      const report = await this.copy(stores.source.url, stores.target.url, {
        ...options,
        rejectDirectory: this.folder,
      });
      const refusal = refusalIn(report);
      const outcome = refusal ? `, ${refusal.code}: ${refusal.message}` : '';
      story.push(`-- copy(source, target, ${JSON.stringify(options)}) gave exit ${report.exitCode}${outcome}`);
      const unexpected = [report.error, ...report.findings].find((problem) => problem?.code === 'UNEXPECTED');
      if (unexpected) problems.push(`UNEXPECTED: ${unexpected.message}`);
      problems.push(...(await judge.problemsAfter(report)));
      return report;
    };

    if (obstacle && 'add' in obstacle) await execute('target', [obstacle.add]);
    const abort = obstacle && 'afterSteps' in obstacle ? obstacle : undefined;
    if (abort)
      story.push(`-- The next copy is aborted ${abort.milliseconds} ms after ${abort.afterSteps} of its steps.`);
    let report = await run(abort && aborting(abort));
    const wasStopped = obstacle !== undefined && report.exitCode === 12;
    // A run that ends with a warning has finished, and has said that the target may not be right.
    if (
      changes &&
      problems.length === 0 &&
      report.exitCode !== 4 &&
      (report.exitCode !== 0 || isRepeatable(scenario))
    ) {
      if (obstacle && 'remove' in obstacle) await execute('target', [obstacle.remove]);
      await execute('source', changes);
      report = await run();
      if (report.error?.code === 'SOURCE_CHANGED') report = await run({ startOver: true });
    }
    return { problems, wasStopped, refusal: refusalIn(report) };
  }
}

/** Without a mode a second copy is refused, and an append would repeat the keys. */
function isRepeatable({ options }: Scenario): boolean {
  return options.mode === 'replace' || options.mode === 'upsert';
}
