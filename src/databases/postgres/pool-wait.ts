// A pooler makes a transaction wait until it has a session free. That wait must end even where a run waits for itself:
// on a pool of two, its reader may hold one session, and an instance that may not commit yet the other.
import { DatabaseError } from '../contract';
import { PATIENCE, waitFor } from './patience';

/** A connection of this process through a pooler. */
export interface PoolUser {
  readonly label: string;
  holdsSession(): boolean;
}

export const poolUsers = new Set<PoolUser>();

/** Calls `giveUp` unless the function that it returns is called in time. */
export function limitPoolWait(label: string, giveUp: (error: DatabaseError) => void): () => void {
  let waits = 0;
  const timer = setInterval(() => {
    const held = [...poolUsers].filter((user) => user.label === label && user.holdsSession()).length;
    if (++waits * PATIENCE.ownPool < (held > 0 ? PATIENCE.ownPool : PATIENCE.pool)) return;
    const message = `The pooler at ${label} has no session free${held > 0 ? `, and this run holds ${held}` : ''}.`;
    const remedy =
      "Raise the pool's size, or connect to the server itself. A step needs a session for each source and target.";
    giveUp(
      new DatabaseError({ code: 'POOL_EXHAUSTED', message, remedy }, { retry: held > 0 ? 'contention' : undefined }),
    );
  }, waitFor(PATIENCE.ownPool));
  return () => clearInterval(timer);
}
