// What is said to the thread that writes to SQLite. All of it is plain data.
import { types } from 'node:util';
import { LobportError, UsageError, messageOf, type Problem } from '../../errors';
import { DatabaseError, type Session, type TableName } from '../contract';
import type { TableFacts } from './catalog';
import type { Rows, SinkPlan, Written } from './sink';

/** The calls on one session, which `open` starts and `close` ends. They are carried out in the order given. */
export interface Calls extends Pick<Session, 'query' | 'execute' | 'rollback' | 'listTables' | 'close'> {
  /** The sessions that one run has on a file share its transaction. */
  open(path: string, run: number): Promise<void>;
  begin(): Promise<void>;
  commit(): Promise<void>;
  /** Ends a commit that waits for other sessions. */
  abort(): Promise<void>;
  lock(name: string): Promise<boolean>;
  tableFacts(table: TableName): Promise<TableFacts | undefined>;
  /** Returns the number by which `write` names the sink. */
  openSink(plan: SinkPlan): Promise<number>;
  write(sink: number, rows: Rows, tolerated: number): Promise<Written>;
}

export interface Request {
  readonly id: number;
  readonly session: number;
  readonly call: keyof Calls;
  readonly given: readonly unknown[];
}

/** The memory that goes over with a request, and is not copied. */
export function transferred({ call, given }: Request): ArrayBuffer[] {
  const memory = call === 'write' && (given[1] as Rows).memory;
  return types.isArrayBuffer(memory) ? [memory] : [];
}

export type Reply = { readonly id: number } & ({ readonly value: unknown } | { readonly failure: Failure });

/** An error keeps only its message and its stack on the way between threads, so the rest goes beside it. */
interface Failure {
  readonly error: unknown;
  readonly facts: Partial<DatabaseError>;
}

export function packFailure(error: unknown): Failure {
  return { error, facts: { ...(error as object), message: messageOf(error) } };
}

export function unpackFailure({ error, facts }: Failure): unknown {
  const Kind = [DatabaseError, UsageError, LobportError].find(({ name }) => name === facts.name);
  return Kind ? new Kind(facts as Problem, { ...facts, cause: error }) : Object.assign(error as Error, facts);
}
