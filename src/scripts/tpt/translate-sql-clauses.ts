// Clauses whose defaults differ between Teradata and the other databases.
import { untranslatable, type Draft } from './translate-sql-draft';

const AFTER_SORT_KEY = [',', ')', 'ROWS', 'RANGE', 'RESET', 'WITH', 'LIMIT', 'OFFSET', 'FETCH', 'FOR'];
const AGGREGATES = ['SUM', 'COUNT', 'AVG', 'MIN', 'MAX'];

export function translateClauses(draft: Draft): void {
  const end = draft.tokens.length;
  // From the end, so that the sort keys of a window are complete before its frame is added.
  for (let at = end - 1; at >= 0; at--) {
    if (!draft.isSqlite && draft.is(at, 'ORDER') && draft.is(at + 1, 'BY')) sortNullsLow(draft, at + 2);
    if (draft.is(at, ...AGGREGATES) && draft.is(at + 1, '(')) frameWholeWindow(draft, draft.next(at + 1));
    if (
      draft.isSqlite &&
      draft.is(at, 'UNION', 'EXCEPT') &&
      draft.is(draft.find(at, end, ')', 'INTERSECT'), 'INTERSECT')
    ) {
      throw untranslatable('INTERSECT after UNION or EXCEPT', 'Select from the intersection as a derived table.');
    }
  }
}

/** Teradata and SQLite sort NULL below every value, and PostgreSQL above. With TOP, that chooses other rows. */
function sortNullsLow(draft: Draft, from: number): void {
  const end = draft.find(from, draft.tokens.length, ...AFTER_SORT_KEY);
  if (!draft.is(end - 2, 'NULLS')) draft.endQueryWith(end, draft.is(end - 1, 'DESC') ? ' NULLS LAST' : ' NULLS FIRST');
  if (draft.is(end, ',')) sortNullsLow(draft, end + 1);
}

/** With an order and no frame, Teradata aggregates the whole partition, and the others only the rows so far. */
function frameWholeWindow(draft: Draft, over: number): void {
  if (!draft.is(over, 'OVER') || !draft.is(over + 1, '(')) return;
  const end = draft.next(over + 1) - 1;
  if (draft.find(over + 2, end, 'ORDER') < end && draft.find(over + 2, end, 'ROWS', 'RANGE') === end) {
    draft.endQueryWith(end, ' ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING');
  }
}
