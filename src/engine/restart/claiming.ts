// Takes a step's targets for this run, and settles what the marks of earlier runs mean for each.
import { randomUUID } from 'node:crypto';
import { LobportError, finding, grouped } from '../../errors';
import { BEGINNING, type Checkpoint } from './checkpoint';
import type { Claim, Consumer, RestartLog, StepContext } from '../contracts';
import { SourceChangedError } from '../pump';
import { NO_COUNTS } from '../report';
import { chooseStart, type Start } from './resume';
import { ShardMarks } from './shard-marks';
import { cannotShard } from '../shards';
import type { RunPolicy, StepState, TargetState } from '../step-state';
import { InvalidJobError } from '../validate';

export interface Attempt {
  readonly state: StepState;
  readonly policy: RunPolicy;
  readonly context: StepContext;
  /** Fires `context.signal`. */
  readonly fail: (error: unknown) => void;
  /** Registers something to do when the attempt ends, last first. */
  readonly defer: (cleanup: () => Promise<void> | void) => void;
}

/** A consumer, and where its rows are to go on from. */
export interface Claimed {
  readonly target: TargetState<Consumer>;
  readonly start: Start;
  readonly checkpoint: Checkpoint;
  /** These two are absent where there is no log. */
  readonly owner?: string;
  readonly shards?: ShardMarks;
}

/** Holds a target's key until the attempt ends. Undefined where there is no log. */
export async function takeKey(
  target: TargetState,
  { context, defer }: Attempt,
): Promise<{ log: RestartLog; claim: Claim; owner: string } | undefined> {
  const owner = randomUUID();
  const log = context.dryRun ? undefined : target.operator.log?.(context);
  const claim = await log?.claim(target.key, owner);
  if (!log || !claim) return undefined;
  defer(() => claim.release());
  target.log = log;
  if (claim.state === undefined && target.hasMark) {
    throw new LobportError({
      code: 'MARK_LOST',
      message: `The mark of this run's commits to ${target.operator.label} has gone while it was reconnecting.`,
      remedy: 'Another run may have finished the job. Check the target before you run it again.',
    });
  }
  return { log, claim, owner };
}

/** `source` is what a checkpoint made now would say of the sources and the transforms. */
export async function claimConsumer(
  target: TargetState<Consumer>,
  source: Pick<Checkpoint, 'stamps' | 'logic'>,
  attempt: Attempt,
): Promise<Claimed> {
  const { state, policy, context } = attempt;
  const { key, operator: consumer } = target;
  const beginning = { ...BEGINNING, load: target.load };
  const taken = await takeKey(target, attempt);
  if (!taken) {
    if (policy.shard && !context.dryRun) {
      throw new InvalidJobError([cannotShard('they need a restart log', 'Name a table for it with --log-table.')]);
    }
    return target.latest?.done
      ? { target, start: 'finished', checkpoint: target.latest }
      : { target, start: 'fresh', checkpoint: beginning };
  }
  const { owner } = taken;
  const shards = new ShardMarks({ ...taken, key, shard: policy.shard, consumer, context });
  const saved = await shards.admit(state.startOver);
  // A commit of this run may have taken place unseen, and that one is not to be disregarded.
  const startOver = state.startOver && saved?.load !== target.load;
  const unchanged =
    saved !== undefined &&
    source.stamps.every((stamp, branch) => stamp === null || stamp === saved.stamps[branch]) &&
    (context.stepsFollow || saved.logic === source.logic) &&
    (await shards.allAgreeWith(saved));
  const isStale = saved?.after !== state.after;
  const laterStepsMayExplain = (): Promise<boolean> => policy.mayRemoveRowsAfter(state);
  const start = await chooseStart(saved, consumer, { startOver, unchanged, isStale, laterStepsMayExplain }, context);

  if (start === 'fresh' || start === 'redo' || !saved) {
    target.earlier = NO_COUNTS;
    target.latest = undefined;
    const round = (saved?.round ?? 0) + Number(startOver);
    return { target, start, checkpoint: { ...beginning, round }, owner, shards };
  }
  if (start === 'resume' && state.targets.length > 1) {
    // Several targets commit only at the end, so they have no common position to go on from.
    throw new SourceChangedError('its source', 'the source or the job has changed');
  }
  adopt(target, saved, start, policy, context);
  return { target, start, checkpoint: saved, owner, shards };
}

/** Makes what an earlier run committed part of this one's report. */
export function adopt(
  target: TargetState,
  saved: Checkpoint,
  start: 'resume' | 'finished',
  policy: RunPolicy,
  context: StepContext,
): void {
  const { label } = target.operator;
  if (!target.earlier) {
    const rows = `${grouped(saved.counts.read)} rows`;
    const [code, message] =
      start === 'finished'
        ? ['FINISHED_EARLIER', `An earlier run finished this step (${rows} for ${label}), so it is not run again.`]
        : ['RESUMED', `Going on after the ${rows} that an earlier run committed to ${label}.`];
    context.notify(finding('note', { code, message, remedy: 'To begin from the first row, pass --start-over.' }));
  }
  target.latest = saved;
  target.earlier ??= saved.counts;
  if (start === 'resume') return;
  const rejects = policy.rejectStore?.open(target.rejectsName, target.key, saved.rejects, context);
  rejects?.close(true);
  target.rejectsPath = rejects?.location;
}
