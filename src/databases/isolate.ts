import type { Batch } from '../engine/batch';
import type { Refusal } from '../engine/contracts';
import type { Problem } from '../errors';

/** A try that was undone whole, on account of some row. */
export interface Failure {
  readonly problem: Problem;
  /** The row at which the try failed. It is the bad one unless an earlier row is, which trying those alone will show. */
  readonly row?: number;
  readonly column?: number;
}

const SMALLEST_TRY_AFTER_HINT = 16;

/**
 * Writes a batch so that one bad row costs one row. `attempt` writes some rows in order, and either returns those
 * that it refused one by one, or undoes them all and returns why. Tries shrink after a failure and grow after a
 * success, so the work is linear in the batch however many rows are bad.
 */
export async function isolateBadRows(
  batch: Batch,
  tolerated: number,
  attempt: (rows: Batch) => Promise<readonly Refusal[] | Failure>,
): Promise<Refusal[]> {
  const refusals: Refusal[] = [];
  let size = batch.rowCount;
  let suspect: Refusal | undefined;
  for (let from = 0; from < batch.rowCount && refusals.length <= tolerated;) {
    if (suspect?.row === from) {
      refusals.push(suspect);
      suspect = undefined;
      from++;
      continue;
    }
    const to = Math.min(from + size, suspect?.row ?? batch.rowCount);
    const result = await attempt(batch.slice(from, to));
    if (!('problem' in result)) {
      for (const refusal of result) refusals.push({ ...refusal, row: from + refusal.row });
      if (to - from === size) size *= 2;
      from = to;
      continue;
    }
    // An earlier suspect may have failed only on account of this row, so it gets another try.
    const row = to - from === 1 ? 0 : (result.row ?? Infinity);
    suspect = row < to - from ? { ...result, row: from + row } : undefined;
    if (to - from > 1) size = suspect ? Math.max(SMALLEST_TRY_AFTER_HINT, 2 * row) : Math.ceil((to - from) / 2);
  }
  return refusals;
}
