import { LobportError, finding, grouped, note, type Finding } from '../../errors';
import type { Checkpoint } from './checkpoint';
import type { Consumer, Incoming, StepContext } from '../contracts';

export type Start = Incoming['start'] | 'finished';

export interface Circumstances {
  readonly startOver: boolean;
  /** Neither the sources nor the job's logic are known to differ from those of the earlier run. */
  readonly unchanged: boolean;
  /** A step before this one has been edited or run again since. */
  readonly isStale: boolean;
  /** Whether a later step that can remove rows has been run. */
  readonly laterStepsMayExplain: () => Promise<boolean>;
}

/** Decides what an earlier run's checkpoint means for this one. It never lets rows be passed over without a word. */
export async function chooseStart(
  saved: Checkpoint | undefined,
  consumer: Consumer,
  { startOver, unchanged, isStale, laterStepsMayExplain }: Circumstances,
  context: StepContext,
): Promise<Start> {
  if (!saved) return 'fresh';
  const finished = saved.done && unchanged && !isStale && !startOver;
  if (consumer.idempotent && (startOver || isStale || (saved.done && !finished))) return 'fresh';

  const { written } = saved.counts;
  const present = written > 0 ? await consumer.countRows?.(context) : undefined;
  const isIntact =
    present === undefined || (present >= written && (await consumer.holdsAny?.(saved.witnesses, context)) !== false);
  if (finished && !isIntact && (await laterStepsMayExplain())) {
    const message = `${loaded(written, consumer)}. They are not all there now, which is taken to be a later step's doing.`;
    context.notify(finding('note', { code: 'TARGET_CHANGED', message, remedy: 'If it was not, pass --start-over.' }));
    return 'finished';
  }
  if (present === 0) {
    context.notify(startedAgain(written, consumer));
    return 'fresh';
  }
  if (startOver) {
    if (saved.startedEmpty && present === written && isIntact) return 'redo';
    if (written > 0) {
      const message = `${loaded(written, consumer)}. They cannot be told from what others put there, so they stay.`;
      const remedy = 'Check the target for duplicates.';
      context.notify(finding('warning', { code: 'ROWS_MAY_REPEAT', message, remedy }));
    }
    return 'fresh';
  }
  if (!isIntact) {
    if (consumer.idempotent) return 'fresh';
    throw rowsMissing(written, consumer, present);
  }
  if (isStale && written > 0 && present === undefined && consumer.countRows) {
    throw new LobportError({
      code: 'TARGET_CHANGED',
      message: `${loaded(written, consumer)}. A step before this one has run again since, and may have undone that.`,
      remedy: 'Pass --start-over to run every step from its beginning.',
    });
  }
  return finished ? 'finished' : 'resume';
}

export function startedAgain(written: number, consumer: Consumer): Finding {
  const message = `${loaded(written, consumer)}, which has been emptied or dropped since. Starting from the first row.`;
  return note('STARTED_AGAIN', message);
}

export function rowsMissing(written: number, consumer: Consumer, present: number): LobportError {
  const holds = present < written ? `only ${grouped(present)}` : 'other rows in their place';
  return new LobportError({
    code: 'TARGET_CHANGED',
    message: `${loaded(written, consumer)}, which now holds ${holds}.`,
    remedy: 'Empty the table and run again, or pass --start-over to load from the first row beside what is there.',
  });
}

function loaded(written: number, { label }: Consumer): string {
  return `An earlier run of this job loaded ${grouped(written)} rows into ${label}`;
}
