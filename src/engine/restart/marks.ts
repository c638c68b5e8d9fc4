// What a run does with the marks of its job as a whole.
import { setTimeout as sleep } from 'node:timers/promises';
import { LobportError } from '../../errors';
import { parseCheckpoint, type Checkpoint } from './checkpoint';
import type { RestartLog, StepContext } from '../contracts';
import { BACK_OFF } from '../step';
import type { StepState, TargetState } from '../step-state';

export class JobMarks {
  constructor(
    private readonly steps: readonly StepState[],
    private readonly contextFor: (state: StepState, signal?: AbortSignal) => StepContext,
  ) {}

  /**
   * Marks in several databases cannot be removed at once, so the last step's goes last and stands for them all. If an
   * earlier run got as far as removing some, this returns the checkpoints that are left.
   */
  async leftByFinishedRun(): Promise<Map<TargetState, Checkpoint> | undefined> {
    const last = this.steps[this.steps.length - 1];
    if (this.steps.length === 1) return undefined;
    const stamps = last.step.kind === 'task' ? [] : last.step.branches.map(({ producer }) => producer.stamp?.());
    const left = new Map<TargetState, Checkpoint>();
    for (const target of last.targets) {
      const saved = await this.peek(last, target);
      if (!saved?.done || !saved.after.startsWith(last.earlierSteps)) return undefined;
      if (stamps.some((stamp, branch) => stamp && stamp !== saved.stamps[branch])) return undefined;
      left.set(target, saved);
    }
    for (const state of this.steps.slice(0, -1)) {
      for (const target of state.targets) {
        const saved = await this.peek(state, target);
        if (saved?.done === false) return undefined;
        if (saved) left.set(target, saved);
      }
    }
    return left.size < this.steps.flatMap(({ targets }) => targets).length ? left : undefined;
  }

  /** The `earlierWork` that a step's mark was made with. */
  async storedEarlierWork(state: StepState): Promise<string> {
    return (await this.peek(state, state.targets[0]))?.after.slice(state.earlierSteps.length) ?? '';
  }

  /** Whether a later step that can remove rows has committed something. */
  async mayRemoveRowsAfter(state: StepState): Promise<boolean> {
    for (const later of this.steps.slice(this.steps.indexOf(state) + 1)) {
      for (const target of later.targets) {
        const { operator } = target;
        const mayRemove = !operator.onlyAdds && (operator.role === 'task' || operator.countRows !== undefined);
        if (mayRemove && (await this.peek(later, target))) return true;
      }
    }
    return false;
  }

  /** Removes the marks of every target that has a log, the last step's last. */
  async remove(): Promise<void> {
    const places = new Map<string, { log: RestartLog; keys: string[] }>();
    for (const state of this.steps) {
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

  private async peek(state: StepState, { operator, key }: TargetState): Promise<Checkpoint | undefined> {
    try {
      return parseCheckpoint(await operator.log?.(this.contextFor(state))?.peek(key));
    } catch {
      // Its database may not exist until an earlier step has run. Any other fault is met again by the step itself.
      return undefined;
    }
  }
}

async function withRetries(work: () => Promise<void>): Promise<void> {
  for (const wait of BACK_OFF.slice(0, -2)) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof LobportError && error.retry)) throw error;
      await sleep(wait);
    }
  }
  return work();
}
