import type { Batch } from '../engine/batch';
import type { Refusal } from '../engine/contracts';
import type { Problem } from '../errors';

/** A try that was undone whole, on account of some row. */
export interface Failure {
  readonly problem: Problem;
  /** The row that the database blames, which is checked by trying it alone. */
  readonly row?: number;
  /** That row is bad if all those before it are good, so it needs no try of its own. */
  readonly isCertain?: boolean;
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
  let suspect: (Failure & Refusal) | undefined;
  for (let from = 0; from < batch.rowCount && refusals.length <= tolerated;) {
    if (suspect?.row === from && suspect.isCertain) {
      refusals.push({ row: from, column: suspect.column, problem: suspect.problem });
      suspect = undefined;
      from++;
      continue;
    }
    const to = Math.min(from + size, suspect && suspect.row >= from ? Math.max(suspect.row, from + 1) : batch.rowCount);
    const result = await attempt(batch.slice(from, to));
    if (!('problem' in result)) {
      for (const refusal of result) refusals.push({ ...refusal, row: from + refusal.row });
      if (to - from === size) size *= 2;
      from = to;
      continue;
    }
    // The earlier suspect is forgotten, since it may have failed only on account of this row.
    if (to - from === 1) suspect = { ...result, row: from, isCertain: true };
    else if (result.row !== undefined && result.row < to - from) {
      suspect = { ...result, row: from + result.row };
      size = Math.max(SMALLEST_TRY_AFTER_HINT, 2 * result.row);
    } else {
      suspect = undefined;
      size = Math.ceil((to - from) / 2);
    }
  }
  return refusals;
}
