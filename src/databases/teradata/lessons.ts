/** What failed attempts have found out. It outlasts them, so that a step's next attempt takes another way. */
export class Lessons {
  /** Tables, as SQL, into which FastLoad could not put every row. */
  readonly unfitForFastLoad = new Set<string>();
  /** INSERT statements that have met a bad row. */
  readonly failingInserts = new Set<string>();
  /** The system allows a transaction fewer row locks than it does by default. */
  hasFewRowLocks = false;
}
