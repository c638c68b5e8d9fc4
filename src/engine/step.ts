import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { LobportError, note } from '../errors';
import { BEGINNING, parseCheckpoint, printCheckpoint, type Checkpoint } from './restart/checkpoint';
import { takeKey, type Attempt } from './restart/claiming';
import type { StepContext, Task } from './contracts';
import { SourceChangedError } from './pump';
import { digestOf, type RunPolicy, type StepState } from './step-state';
import { Transfer } from './transfer';

/** The waits before the retries of a step, in milliseconds. They start afresh after each attempt that commits. */
export const BACK_OFF = [100, 250, 500, 1000, 2000, 4000, 8000, 15_000];
/** A server that has never answered may be restarting, but more likely its address is wrong. */
const FIRST_CONTACT_MS = 1500;

/** Runs a step to its end. A retry is a restart: it opens everything again and asks the log where to go on. */
export async function runStep(state: StepState, policy: RunPolicy, context: StepContext): Promise<void> {
  const commits = (): number => state.report().commits;
  let patienceEnds = performance.now() + FIRST_CONTACT_MS;
  for (let failures = 0; ; state.retries++) {
    const before = commits();
    try {
      await attemptStep(state, policy, context);
      state.status = state.hasRun ? 'finished' : context.dryRun ? 'not-run' : 'finished-earlier';
      return;
    } catch (error) {
      if (commits() > before) failures = 0;
      if (context.signal.aborted || failures === BACK_OFF.length || !prepareRetry(error, state)) throw error;
      if (error.retry !== 'unreachable' || commits() > 0) patienceEnds = Infinity;
      if (performance.now() > patienceEnds) throw error;
      // The first failures to connect are not worth a word, since most often the error follows at once.
      if (patienceEnds === Infinity) {
        const message = `${error.message} ${error.retry === 'contention' ? 'Going on with one instance.' : 'Trying again.'}`;
        context.notify(note('RETRIED', message));
      }
      await sleep(BACK_OFF[failures++], undefined, { signal: context.signal });
    }
  }
}

function prepareRetry(error: unknown, state: StepState): error is LobportError {
  if (!(error instanceof LobportError) || !state.canRetry) return false;
  if (error instanceof SourceChangedError) {
    state.startOver = state.targets.every(({ operator }) => operator.role === 'consumer' && operator.idempotent);
    for (const target of state.targets) target.load = randomUUID();
    return state.startOver;
  }
  if (error.retry === 'contention') state.singleInstance = true;
  return error.retry !== undefined;
}

async function attemptStep(state: StepState, policy: RunPolicy, outer: StepContext): Promise<void> {
  const controller = new AbortController();
  const signal = AbortSignal.any([outer.signal, controller.signal]);
  setMaxListeners(0, signal);
  const cleanups: (() => Promise<void> | void)[] = [];
  const attempt: Attempt = {
    state,
    policy,
    context: { ...outer, signal },
    fail: (error) => controller.abort(error),
    defer: (cleanup) => cleanups.unshift(cleanup),
  };
  // The first failure is the cause; those that follow it are only its effects.
  const failures: unknown[] = [];
  try {
    const { step } = state;
    await (step.kind === 'task' ? runTask(step, attempt) : new Transfer(step, attempt).run());
  } catch (error) {
    attempt.fail(error);
    failures.push(signal.reason);
  }
  for (const cleanup of cleanups) {
    try {
      await cleanup();
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}

async function runTask(task: Task, attempt: Attempt): Promise<void> {
  const { state, context } = attempt;
  if (context.dryRun) return;
  const [target] = state.targets;
  const taken = await takeKey(target, attempt);
  const logicOf = (parts = 0): string => digestOf(task.parts?.slice(0, parts) ?? []);
  let saved = parseCheckpoint(taken?.claim.state);
  if (state.startOver && saved?.load !== target.load) saved = undefined;
  if (saved && (saved.after !== state.after || saved.logic !== logicOf(saved.parts))) {
    const message = 'This step or one before it has changed since an earlier run, so it is run from its beginning.';
    context.notify(note('STARTED_AGAIN', message));
    saved = undefined;
  }
  target.latest = saved;
  if (saved?.done && saved.parts === (task.parts?.length ?? saved.parts)) return;

  state.hasRun = true;
  // Without a log, nothing says which parts an interrupted attempt got done.
  state.canRetry = taken !== undefined;
  const load = saved?.load ?? target.load;
  await task.run(context, saved?.parts ?? 0, (parts, done) => {
    const checkpoint: Checkpoint = { ...BEGINNING, load, after: state.after, logic: logicOf(parts), parts, done };
    target.latest = checkpoint;
    return taken && { key: target.key, owner: taken.owner, state: printCheckpoint(checkpoint) };
  });
}
