import { withSession } from '../../databases/contract';
import type { StepContext } from '../../engine/contracts';
import type { Report } from '../../engine/report';
import { withContext } from '../../engine/run';
import { isError, validateJob } from '../../engine/validate';
import { explain, finding, UsageError } from '../../errors';
import { openDatabase } from '../../operators/options';
import { prepareJob, runJob, type RunOptions } from '../run-job';
import { verifyProducers, type Verification } from '../verify/verify-producers';
import type { TransferOptions } from './copy-options';
import { asProducer, sourceProducer } from './endpoints';
import { planCopy, type CopyPlan, type Leg } from './plan';
import { countRows, withLostRows } from './rows-before';
import type { SourceOptions } from './source-options';
import { mayBeResumed } from './tables';

export interface CopyOptions
  extends TransferOptions, Omit<RunOptions, 'variables' | 'dryRun' | 'continueAfterFailure'> {}

export interface CopyReport extends Report {
  /** With `verify`, one for each step. If any is not `equal`, the exit code is 12. */
  readonly verifications?: readonly Verification[];
}

export interface PreparedCopy extends CopyPlan {
  /** For `verify`: the rows that each leg's table had before rows were added to it, where that is known. */
  readonly rowsBefore: readonly (number | undefined)[];
}

/** A context for looking at the two sides of a copy, before its run or after. */
export function inspecting<T>({ signal, logTable }: RunOptions, use: (context: StepContext) => Promise<T>): Promise<T> {
  return withContext({ jobName: 'copy', signal, logTable }, use);
}

/** Plans a copy, and does what has to come before its job. */
export function prepareCopy(source: string, target: string, options: CopyOptions): Promise<PreparedCopy> {
  return inspecting(options, async (context) => {
    const plan = await planCopy(source, target, options, context);
    if (plan.preparation.length > 0 && !validateJob(prepareJob(plan.job, options)).some(isError)) {
      await withSession(openDatabase(target).connect(context, 'write'), async (session) => {
        for (const statement of plan.preparation) await session.execute(statement);
      });
    }
    const rowsBefore: (number | undefined)[] = [];
    // Rows that an unfinished run left are this copy's own, and cannot be told from the others.
    const isCounted = options.verify && keepsRows(options) && plan.target.kind === 'database';
    if (isCounted && !(await mayBeResumed(openDatabase(target), context))) {
      for (const leg of plan.legs) rowsBefore.push(await countRows(plan.target, leg, readBack(leg, options), context));
    }
    return { ...plan, rowsBefore };
  });
}

function keepsRows({ mode }: TransferOptions): boolean {
  return mode === 'append' || mode === 'upsert';
}

function readBack({ written }: Leg, { visibleRows }: TransferOptions): SourceOptions {
  return { visibleRows, ...written };
}

/** Reads both sides of each step again, and compares them. */
export async function verifyCopy({ legs, target, options, rowsBefore }: PreparedCopy, run: RunOptions): Promise<Verification[]> {
  const { signal, lobDirectories } = run;
  const { key, mode } = options;
  const verifications: Verification[] = [];
  for (const [number, leg] of legs.entries()) {
    const before = rowsBefore[number];
    // Rows and files that were there before are no fault of this copy's.
    const subset = (keepsRows(options) && before !== 0) || target.kind === 'folder';
    const copied = await inspecting(run, (context) => sourceProducer(target, readBack(leg, options), context));
    const comparison = { key, subset, upserted: mode === 'upsert', extraColumns: true, signal, lobDirectories };
    const verification = await verifyProducers(asProducer(leg.branch), copied, comparison);
    verifications.push(before ? withLostRows(verification, before, mode) : verification);
  }
  return verifications;
}

/**
 * Copies rows between databases, data files and folders, as `lobport copy` does. As with `runJob`, a failure is not
 * thrown: look at `exitCode` and `error`.
 */
export async function copy(source: string, target: string, options: CopyOptions = {}): Promise<CopyReport> {
  let plan: PreparedCopy;
  try {
    plan = await prepareCopy(source, target, options);
  } catch (thrown) {
    const error = explain(thrown);
    const report = await runJob({ name: 'copy', steps: [], findings: [finding('error', error)] });
    const failed = { ...report, exitCode: error instanceof UsageError ? 8 : 12 } as const;
    await options.onReport?.(failed, error);
    return failed;
  }
  let verified: Partial<CopyReport> = {};
  const report = await runJob(plan.job, {
    ...options,
    async onReport(result, cause) {
      if (options.verify && result.exitCode <= 4) {
        verified = await verifyCopy(plan, options).then(
          (verifications) => ({ verifications, ...(verifications.some(({ equal }) => !equal) && { exitCode: 12 }) }),
          (error: unknown) => ({ exitCode: 12, error: finding('error', explain(error)) }),
        );
      }
      await options.onReport?.({ ...result, ...verified }, cause);
    },
  });
  return { ...report, ...verified };
}
