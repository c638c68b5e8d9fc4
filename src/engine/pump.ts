import { setImmediate as nextTurn } from 'node:timers/promises';
import { LobportError } from '../errors';
import type { Batch } from './batch';
import type { OpenBranch } from './branch';
import type { Lease } from './buffer-pool';
import type { Position } from './restart/checkpoint';
import type { Outcome } from './contracts';
import type { Delivery } from './delivery';
import { EMPTY_DIGEST, extendDigest, extendDigestByValues, sameDigest } from './restart/digest';
import { rebatch, type BatchLimits } from './rebatch';

/** The rows that an earlier run committed are no longer what the source gives. */
export class SourceChangedError extends LobportError {
  constructor(source: string, what: string) {
    super({
      code: 'SOURCE_CHANGED',
      message: `An earlier run of this job loaded part of ${source}, and ${what} since.`,
      remedy: 'Put that part back as it was and run again, or pass --start-over to load from the first row.',
    });
  }
}

export interface PumpOptions {
  readonly deliveries: readonly Delivery[];
  readonly limits: BatchLimits;
  /** What is committed already, by `branch.split`. */
  readonly committed: Readonly<Record<string, Position>>;
  /** The transforms or the variables differ from those of the run that committed it. */
  readonly logicChanged: boolean;
  /** No position will be stored, so no digest is needed. */
  readonly unlogged: boolean;
  readonly maxRejects: number;
  readonly signal: AbortSignal;
  readonly onSkipped: (rows: number) => void;
}

/** Reads a branch's splits side by side into the deliveries, passing over the rows that are committed already. */
export async function pump(branch: OpenBranch, branchNumber: number, options: PumpOptions): Promise<void> {
  const cursors = branch.reading.splits.map(
    (split, number) => new SplitCursor(branch, `${branchNumber}.${number}`, split(), options),
  );
  try {
    if (Object.hasOwn(options.committed, `${branchNumber}.${cursors.length}`)) {
      throw new SourceChangedError(branch.branch.producer.label, 'it has lost a part');
    }
    // Every committed prefix is proved unchanged before a new row of any split is written.
    await Promise.all(cursors.map((cursor) => cursor.skipCommitted()));
    let turn = Promise.resolve();
    await Promise.all(
      cursors.map(async (cursor) => {
        // One batch at a time, whichever split it is from: a transaction may end between two, but not inside one.
        for (let batch; (batch = await cursor.next());) await (turn = turn.then(cursor.deliver.bind(cursor, batch)));
      }),
    );
    for await (const outcome of branch.finish()) await handOut(outcome, branch, options);
  } finally {
    for (const cursor of cursors) cursor.stop();
  }
}

async function handOut(outcome: Outcome, { branch }: OpenBranch, options: PumpOptions, lease?: Lease): Promise<void> {
  for (const delivery of options.deliveries) {
    await delivery.room();
    delivery.add(outcome, branch.producer.maxRejects ?? options.maxRejects, lease?.retain());
  }
}

class SplitCursor {
  private position: Position;
  private readonly committed: Position | undefined;
  private readonly batches: AsyncGenerator<Batch>;
  private stopped = false;

  constructor(
    private readonly branch: OpenBranch,
    private readonly name: string,
    batches: AsyncIterable<Batch>,
    private readonly options: PumpOptions,
  ) {
    const transformed = branch.branch.transforms.length > 0 && !options.unlogged;
    this.position = { rows: 0, digest: EMPTY_DIGEST, output: transformed ? EMPTY_DIGEST : undefined };
    this.committed = options.committed[name];
    this.batches = rebatch(batches, options.limits, this.committed?.rows);
  }

  async next(): Promise<Batch | undefined> {
    // A source that never waits would otherwise starve sockets, timers and signals.
    await nextTurn();
    this.options.signal.throwIfAborted();
    if (this.stopped) return undefined;
    const result = await this.batches.next();
    return result.done || this.stopped ? undefined : result.value;
  }

  async skipCommitted(): Promise<void> {
    const { committed, branch, options } = this;
    if (!committed) return;
    const source = branch.branch.producer.label;
    const replay = options.logicChanged && (committed.output ?? this.position.output) !== undefined;
    const recalling = options.deliveries.filter(({ recalls }) => recalls);
    while (this.position.rows < committed.rows) {
      const batch = await this.next();
      if (!batch) throw new SourceChangedError(source, 'it has become shorter');
      for await (const outcome of replay || recalling.length > 0 ? branch.process(batch) : []) {
        this.noteOutput(outcome.batch);
        for (const delivery of recalling) delivery.recall(outcome.batch);
      }
      this.advance(batch);
      options.onSkipped(batch.rowCount);
    }
    if (!sameDigest(this.position.digest, committed.digest))
      throw new SourceChangedError(source, 'that part has changed');
    const { output } = this.position;
    if (replay && !(output && committed.output && sameDigest(output, committed.output))) {
      throw new SourceChangedError(
        source,
        "the job's callbacks or variables, which gave other rows then, have changed",
      );
    }
    this.position = committed;
  }

  async deliver(batch: Batch): Promise<void> {
    for await (const outcome of this.branch.process(batch)) {
      this.noteOutput(outcome.batch);
      await handOut(outcome, this.branch, this.options, this.leaseOf(batch));
    }
    this.advance(batch);
    for (const delivery of this.options.deliveries) delivery.reach(this.name, this.position, batch.rowCount);
  }

  /** Does not wait, since a read may be pending that only closing the source will end. */
  stop(): void {
    this.stopped = true;
    this.batches.return(undefined).catch(() => undefined);
  }

  private noteOutput(batch: Batch): void {
    const { output } = this.position;
    if (output) this.position = { ...this.position, output: extendDigestByValues(output, batch) };
  }

  private advance(batch: Batch): void {
    const { rows, digest, output } = this.position;
    const extended = this.options.unlogged ? digest : extendDigest(digest, batch);
    this.position = { rows: rows + batch.rowCount, digest: extended, output };
    batch.releaseLobs();
    this.leaseOf(batch)?.release();
  }

  /** A transform may keep bytes of the rows that it has seen, as a callback does that keeps a row. */
  private leaseOf({ lease }: Batch): Lease | undefined {
    return this.branch.branch.transforms.length === 0 ? lease : undefined;
  }
}
