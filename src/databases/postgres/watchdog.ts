// Tells a dead link from a slow statement. Both are silent, and TCP's keep-alive reaches only as far as the first proxy.
import type { Socket } from 'node:net';
import { PATIENCE, waitFor } from './patience';

/** What a second connection found out about the first. */
export type Verdict = 'working' | 'stuck' | 'unknown';

/** One verdict is not enough, since the statement may have ended just then, with its answer still on the way. */
const STUCK_VERDICTS = 2;

/**
 * Watches a socket during one call, and returns the function that stops watching. Whenever no byte has moved for a
 * while, it calls `examine`, whose signal fires once the answer no longer matters. With `isLast`, a verdict of
 * `stuck` ends the call. That is so from the first verdict if the link `isSuspect`, because another has just died.
 */
export function watchCall(
  socket: Socket,
  isSuspect: boolean,
  examine: (signal: AbortSignal, isLast: boolean) => Promise<Verdict>,
  onDead: (reason: string) => void,
): () => void {
  const bytesMoved = (): number => socket.bytesRead + socket.bytesWritten;
  const mostStuck = isSuspect ? 1 : STUCK_VERDICTS;
  let examining: AbortController | undefined;
  let silence = { after: -1, since: 0, stuck: 0 };

  const onSilence = async (): Promise<void> => {
    if (examining) return;
    if (silence.after !== bytesMoved()) silence = { after: bytesMoved(), since: performance.now(), stuck: 0 };
    const { signal } = (examining = new AbortController());
    // While the socket is paused, the server is waiting for us to take rows.
    const verdict = socket.isPaused() ? 'working' : await examine(signal, silence.stuck + 1 === mostStuck);
    if (signal.aborted) return;
    examining = undefined;
    socket.setTimeout(waitFor(PATIENCE.silence));
    if (silence.after !== bytesMoved()) return;
    if (verdict === 'working') silence.since = performance.now();
    silence.stuck = verdict === 'stuck' ? silence.stuck + 1 : 0;
    if (silence.stuck === mostStuck) onDead('it went silent, and the server is not at work for it');
    else if (performance.now() - silence.since > waitFor(PATIENCE.unexplained)) {
      onDead('it went silent, and no second connection could be had to ask the server why');
    }
  };
  const listener = (): void => void onSilence();
  socket.setTimeout(waitFor(PATIENCE.silence)).on('timeout', listener);
  return () => {
    examining?.abort();
    // The next call may be using the socket's timer by now.
    if (socket.off('timeout', listener).listenerCount('timeout') === 0) socket.setTimeout(0);
  };
}
