// What a run does with the marks of its job as a whole.
import { randomUUID } from 'node:crypto';
import type { Consumer, Producer, RestartLog, StepContext, Task } from '../contracts';
import { digestOfWork, logicOfTask, type StepState, type TargetState } from '../step-state';
import { withRetries } from '../waiting';
import { parseCheckpoint, type Checkpoint } from './checkpoint';
import { effectsOf, reach } from './effects';

/** What earlier runs did for one target. */
export interface StoredWork {
  readonly state: StepState;
  readonly operator: Consumer | Task;
  readonly saved?: Checkpoint;
  /**
   * `removed`: it was finished by a run that had begun to remove the job's marks.
   * `current`: the mark was made after the earlier steps' work as it now stands. `outdated`: it was made before some
   * of that. `edited`: a task's committed parts have changed. `unknown`: it may have run, and left no mark to be read.
   */
  readonly standing: 'not-begun' | 'removed' | 'current' | 'outdated' | 'edited' | 'unknown';
}

type Stored = ReadonlyMap<TargetState, Checkpoint | 'unreadable' | undefined>;

export class JobMarks {
  private stored?: Stored;

  constructor(
    readonly steps: readonly StepState[],
    private readonly contextFor: (state: StepState, signal?: AbortSignal) => StepContext,
  ) {}

  /** Whether an earlier run finished the last step, and no step has been begun again since. */
  async isJobFinished(): Promise<boolean> {
    const last = this.steps[this.steps.length - 1];
    const stored = await this.read();
    const isFinal = (saved: Checkpoint | undefined): boolean =>
      saved !== undefined && saved.done && saved.after.startsWith(last.earlierSteps);
    return (
      last.targets.some((target) => isFinal(checkpointIn(stored, target))) &&
      last.targets.every((target) => !target.operator.log || isFinal(checkpointIn(stored, target))) &&
      [...stored.keys()].every((target) => checkpointIn(stored, target)?.done !== false)
    );
  }

  /**
   * Marks in several places cannot be removed at once, so the last step's goes last and stands for them all. If an
   * earlier run finished the job, these are the steps that have lost a mark since.
   */
  async finishedWithoutMark(): Promise<StepState[]> {
    const last = this.steps[this.steps.length - 1];
    // This spares a first run from looking for every step's mark.
    if (this.steps.length === 1 || typeof (await this.peek(last, last.targets.at(-1) as TargetState)) !== 'object')
      return [];
    if (!(await this.isJobFinished())) return [];
    const stored = await this.read();
    const hasLostMark = (state: StepState): boolean =>
      state.targets.some((target) => this.logOf(state, target) && !stored.get(target));
    return this.steps.filter(hasLostMark);
  }

  /** The `earlierWork` that a step's mark was made with. */
  async storedEarlierWork(state: StepState): Promise<string> {
    const saved = await this.peek(state, state.targets[0]);
    return typeof saved === 'object' ? saved.after.slice(state.earlierSteps.length) : '';
  }

  /**
   * The work of a target, of the consumers after it in its step, and of all later steps. If it has a mark, that of the
   * consumers before it too. `sources` are those for which it matters whether a step without a mark has run.
   */
  async workFrom(own: StepState, first: TargetState, sources: readonly Producer<unknown>[]): Promise<StoredWork[]> {
    const stored = await this.read();
    const isJobFinished = await this.isJobFinished();
    const works: StoredWork[] = [];
    // Undefined once a mark is missing, since what the later marks should say can then not be worked out.
    let earlierWork: string | undefined = '';
    let mayHaveBeenReached = checkpointIn(stored, first)?.done === true;
    for (const state of this.steps) {
      const marks = state.targets.map((target) => checkpointIn(stored, target));
      const from = state === own && !checkpointIn(stored, first) ? state.targets.indexOf(first) : 0;
      for (const target of this.steps.indexOf(state) < this.steps.indexOf(own) ? [] : state.targets.slice(from)) {
        const { operator } = target;
        const saved = checkpointIn(stored, target);
        let standing: StoredWork['standing'] = 'not-begun';
        // A step's own work is judged by its source and its target, whatever has happened before it.
        if (saved) standing = state === own ? 'current' : standingOf(saved, state, operator, earlierWork);
        else if (isJobFinished && target !== first) standing = 'removed';
        else if (mayHaveBeenReached) {
          const mayHaveRun = stored.get(target) === 'unreadable' || (await this.leavesNoMark(state, target, sources));
          if (mayHaveRun) standing = 'unknown';
        }
        works.push({ state, operator, saved, standing });
        mayHaveBeenReached &&= saved ? saved.done : standing !== 'not-begun';
      }
      const isComplete = state.targets.every((target, at) => marks[at] || !this.logOf(state, target));
      earlierWork = isComplete && earlierWork !== undefined ? digestOfWork(earlierWork, marks) : undefined;
    }
    return works;
  }

  /**
   * Removes the marks of every target that has a log, the last step's last. A load that failed keeps its mark, or the
   * next run would repeat the rows that it has committed.
   */
  async remove(): Promise<void> {
    const places = new Map<string, { log: RestartLog; keys: string[] }>();
    for (const state of this.steps) {
      if (state.status === 'failed' && state.step.kind === 'transfer') continue;
      for (const target of state.targets) {
        // The step's own log is bound to a signal that may have fired.
        const log = target.log && target.operator.log?.(this.contextFor(state, new AbortController().signal));
        if (!log) continue;
        const keys = [...(places.get(log.place)?.keys ?? []), target.key];
        places.delete(log.place);
        places.set(log.place, { log, keys });
      }
    }
    for (const { log, keys } of places.values()) await withRetries(() => log.remove(keys));
  }

  /** Every target's mark, as it was when this was first asked. */
  private async read(): Promise<Stored> {
    if (this.stored) return this.stored;
    const stored = new Map<TargetState, Checkpoint | 'unreadable' | undefined>();
    for (const state of this.steps)
      for (const target of state.targets) stored.set(target, await this.peek(state, target));
    if (![...stored.values()].includes('unreadable')) this.stored = stored;
    return stored;
  }

  /** A user who may not create the log table leaves no mark either. Only a claim shows that, so it is made sparingly. */
  private async leavesNoMark(
    state: StepState,
    target: TargetState,
    sources: readonly Producer<unknown>[],
  ): Promise<boolean> {
    const log = target.operator.log?.({ ...this.contextFor(state), notify: () => undefined });
    if (!log) return true;
    const effects = effectsOf(target.operator);
    const matters = sources.some(({ location }) => location && effects.some((each) => reach(each, location) !== 'no'));
    if (!matters) return false;
    const claim = await log.claim(target.key, randomUUID());
    await claim?.release();
    return claim === undefined;
  }

  private logOf(state: StepState, { operator }: TargetState): RestartLog | undefined {
    return operator.log?.(this.contextFor(state));
  }

  private async peek(state: StepState, target: TargetState): Promise<Checkpoint | 'unreadable' | undefined> {
    try {
      return parseCheckpoint(await this.logOf(state, target)?.peek(target.key));
    } catch {
      // Its database may not exist until an earlier step has run. Any other fault is met again by the step itself.
      return 'unreadable';
    }
  }
}

function checkpointIn(stored: Stored, target: TargetState): Checkpoint | undefined {
  const saved = stored.get(target);
  return saved === 'unreadable' ? undefined : saved;
}

function standingOf(
  saved: Checkpoint,
  state: StepState,
  operator: Consumer | Task,
  earlierWork: string | undefined,
): StoredWork['standing'] {
  if (operator.role === 'task' && saved.logic !== logicOfTask(operator, saved.parts)) return 'edited';
  return saved.after.startsWith(state.earlierSteps + (earlierWork ?? '')) ? 'current' : 'outdated';
}
