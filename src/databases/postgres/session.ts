import { setTimeout as sleep } from 'node:timers/promises';
import type { StepContext } from '../../engine/contracts';
import { LobportError } from '../../errors';
import type { Schema } from '../../schema/types';
import {
  DatabaseError,
  type Change,
  type ListedTable,
  type Parameter,
  type Session,
  type Sink,
  type Table,
  type TableName,
} from '../contract';
import { quoteName } from '../sql-text';
import type { Address } from './address';
import { describeTable, listTables, withKnownTypes } from './catalog';
import { Connection } from './connection';
import { postgresDialect } from './dialect';
import { openSink } from './sink';

/**
 * An instance that waits for a later one's row would wait for ever, since that one commits only after it, and the
 * server cannot see this.
 */
const CONCURRENT_LOCK_TIMEOUT = '2s';
const SETTLE_WAIT = { tries: 60, milliseconds: 500 };

export class PostgresSession implements Session {
  private constructor(
    private readonly connection: Connection,
    private readonly context: StepContext,
  ) {}

  static async open(address: Address, context: StepContext): Promise<PostgresSession> {
    return new PostgresSession(await Connection.open(address, context.signal), context);
  }

  async query(sql: string, parameters?: readonly Parameter[]): Promise<(string | null)[][]> {
    return (await this.connection.query(sql, parameters)).rows;
  }

  async execute(sql: string, parameters?: readonly Parameter[]): Promise<number> {
    return (await this.connection.query(sql, parameters)).rowCount ?? 0;
  }

  async begin({ concurrent = false, checksAtOnce = false } = {}): Promise<void> {
    const statements = [
      // Under a stricter default, instances would fail each other on the restart log's row.
      'BEGIN ISOLATION LEVEL READ COMMITTED',
      concurrent && `SET LOCAL lock_timeout = '${CONCURRENT_LOCK_TIMEOUT}'`,
      checksAtOnce && 'SET CONSTRAINTS ALL IMMEDIATE',
    ];
    await this.connection.query(statements.filter(Boolean).join('; '));
  }

  async commit({ marked = false } = {}): Promise<void> {
    const id = marked ? null : (await this.query('SELECT txid_current_if_assigned()'))[0][0];
    try {
      const { command } = await this.connection.queryShielded('COMMIT');
      if (command !== 'COMMIT') throw new Error('the server rolled the transaction back');
    } catch (error) {
      const isUnknown = error instanceof DatabaseError && error.code === 'CONNECTION_LOST' && id !== null;
      if (!isUnknown || !(await this.didCommit(id, error))) throw error;
    }
  }

  async rollback(): Promise<void> {
    await this.connection.query('ROLLBACK');
  }

  async lock(name: string): Promise<boolean> {
    const [[taken]] = await this.query('SELECT pg_try_advisory_lock(hashtextextended($1, 0))', [`lobport ${name}`]);
    return taken === 't';
  }

  describeTable(table: TableName): Promise<Table | undefined> {
    return describeTable(this.connection, table);
  }

  listTables(): Promise<ListedTable[]> {
    return listTables(this.connection);
  }

  async tableDefinition(table: TableName, schema: Schema<unknown>): Promise<string> {
    return postgresDialect.createTable(table, await withKnownTypes(this.connection, schema));
  }

  async schemaDefinitions(schemas: readonly string[]): Promise<string[]> {
    const present = (await this.query('SELECT nspname FROM pg_namespace')).flat();
    return schemas
      .filter((name) => !present.includes(name))
      .map((name) => `CREATE SCHEMA IF NOT EXISTS ${quoteName(name)}`);
  }

  openSink(change: Change): Promise<Sink> {
    return openSink(this.connection, change, this.context);
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  /** Asks the server what became of a transaction whose connection was lost during its commit. */
  private async didCommit(id: string, lost: DatabaseError): Promise<boolean> {
    for (let tries = 0; tries < SETTLE_WAIT.tries; tries++) {
      let connection: Connection | undefined;
      try {
        connection = await Connection.open(this.connection.address, this.context.signal);
        const [[status]] = (await connection.query('SELECT txid_status($1)', [id])).rows;
        if (status === 'committed' || status === 'aborted') return status === 'committed';
      } catch (error) {
        // After a crash, the server may never have heard of the transaction.
        if (error instanceof DatabaseError && error.vendorCode === '22023') return false;
        if (!(error instanceof DatabaseError && error.retry)) break;
      } finally {
        await connection?.close();
      }
      await sleep(SETTLE_WAIT.milliseconds);
    }
    throw new LobportError({
      code: 'COMMIT_UNKNOWN',
      message: `${lost.message} That was during the commit, and the server could not be asked whether it took place.`,
      remedy: `Before running again, see what SELECT txid_status(${id}) says.`,
    });
  }
}
