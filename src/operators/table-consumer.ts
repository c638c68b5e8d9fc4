// What Inserter, Load and Update share. Each adds its rules, and says how incoming columns meet the table.
import { z } from 'zod';
import {
  conditionOf,
  withSession,
  type Change,
  type Database,
  type Session,
  type Table,
  type TableName,
} from '../databases/contract';
import { noSuchTable } from '../databases/problems';
import { LogTable } from '../databases/restart-log';
import { quoteTable, tableLabel } from '../databases/sql-text';
import { findWitness } from '../databases/witness';
import {
  allOrNothing,
  type Consumer,
  type Destination,
  type Incoming,
  type StepContext,
  type WriteSettings,
} from '../engine/contracts';
import { UsageError } from '../errors';
import type { Schema } from '../schema/types';
import type { Binding } from './bindings';
import { byteCount, count, databaseOption, maxRejectsOption, type Parts } from './options';
import { SpentFiles } from './spent-files';
import { TableWriter } from './table-writer';

export const targetOptions = z.strictObject({
  database: databaseOption,
  table: z.string().min(1).optional().describe('The table to write. Incoming columns are found in it by name.'),
  create: z.boolean().default(false).describe('Creates the table if it is missing, with types that keep every value.'),
  instances: count.optional().describe('Connections that write at the same time. SQLite always has one.'),
  batchRows: count.optional().describe('The most rows in a batch.'),
  batchBytes: byteCount.optional().describe('The most bytes of values in a batch, unless one row has more.'),
  commitRows: count.optional().describe('Commits after the batch that reaches this many rows read.'),
  commitBytes: byteCount
    .optional()
    .describe(
      'Commits after the batch that reaches this many bytes. Giving either limit lifts the default of the other.',
    ),
  maxRejects: maxRejectsOption,
});

export interface TablePolicy {
  readonly database: Database;
  readonly table: TableName;
  /** Those that its statements write to as well. */
  readonly otherTables?: readonly TableName[];
  /** What it does to the table. Part of its identity. */
  readonly action: string;
  /** What becomes of rows that are there already. With `refuse`, there must be none. */
  readonly existingRows: 'keep' | 'replace' | 'refuse';
  /** How to get past `refuse`. */
  readonly remedyIfFilled?: string;
  /** Each row that is written adds one to the table. */
  readonly onlyInserts: boolean;
  readonly idempotent?: boolean;
  /** Other runs may write to the table at the same time. */
  readonly sharesTable?: boolean;
  /** The key of a table that is created, in place of the schema's. */
  readonly keyToCreate?: (schema: Schema<unknown>) => readonly string[] | undefined;
  readonly ignored?: readonly string[];
  readonly deleteLobDataFiles?: boolean;
  readonly bind: (schema: Schema<unknown>, table: Table, tools: BindTools) => Binding | Promise<Binding>;
}

export interface BindTools {
  readonly context: StepContext;
  readonly describe: (table: TableName) => Promise<Table>;
}

type TargetOptions = z.output<typeof targetOptions>;

export function tableConsumer(options: TargetOptions, policy: TablePolicy): Parts<Consumer> {
  const { database, table, existingRows, onlyInserts } = policy;
  const onlyAdds = onlyInserts && existingRows !== 'replace';
  return {
    label: tableLabel(table),
    identity: JSON.stringify([database.label, quoteTable(table), policy.action, existingRows === 'replace']),
    location: {
      store: database.label,
      tables: [table, ...(policy.otherTables ?? [])].map(({ name }) => name.toLowerCase()),
    },
    maxRejects: options.maxRejects,
    idempotent: policy.idempotent === true || existingRows === 'replace',
    onlyAdds,
    // One shard would delete files that the rows of another may name.
    isShardable: onlyAdds && policy.sharesTable && !policy.deleteLobDataFiles,
    log: (context) => new LogTable(database, context, table.schema),
    countRows: (context) =>
      withSession(database.connect(context, 'inspect'), async (session) => {
        if (!(await session.describeTable(table))) return 0;
        // Updates and deletes say nothing of how many rows there should be, except that upserts leave some.
        if (!onlyInserts) return policy.idempotent && (await isEmpty(session, policy)) ? 0 : undefined;
        const rows = await unlessDenied(session.query(`SELECT COUNT(*) FROM ${quoteTable(table)}`));
        return rows && Number(rows[0][0]);
      }),
    holdsAny: (witnesses, context) =>
      withSession(database.connect(context, 'inspect'), async (session) => {
        const described = await session.describeTable(table);
        return described && unlessDenied(findWitness(session, database.dialect, described, witnesses));
      }),
    async open(incoming, context) {
      const session = await database.connect(context, context.dryRun ? 'inspect' : 'write');
      try {
        return await openDestination(session, incoming, options, policy, context);
      } catch (error) {
        await session.close();
        throw error;
      }
    },
  };
}

async function openDestination(
  session: Session,
  { schema, start, isShared }: Incoming,
  options: TargetOptions,
  policy: TablePolicy,
  context: StepContext,
): Promise<Destination> {
  const { database, existingRows } = policy;
  const describe = async (name: TableName): Promise<Table> => {
    const found = await session.describeTable(name);
    if (found) return found;
    throw noSuchTable(quoteTable(name), database.label, 'Check its name and letter case, or set `create: true`.');
  };
  if (options.create && !(await session.describeTable(policy.table))) {
    const created = { ...schema, primaryKey: policy.keyToCreate?.(schema) ?? schema.primaryKey };
    const definition =
      (await session.tableDefinition?.(policy.table, created)) ?? database.dialect.createTable(policy.table, created);
    if (context.dryRun)
      return {
        settings: database.defaults,
        openWriter: () => Promise.reject(new Error('dry run')),
        close: () => session.close(),
      };
    await createTable(session, definition, policy.table);
  }
  const table = await describe(policy.table);
  const { fields, change } = await policy.bind(schema, table, { context, describe });

  const emptying = `DELETE FROM ${quoteTable(table.name)}`;
  if (start === 'redo' || existingRows === 'replace') refuseCascades(table);
  if (start === 'redo') await session.execute(emptying);
  const wasEmpty = await isEmpty(session, policy);
  if (existingRows === 'refuse' && start === 'fresh' && wasEmpty === false && !(await isShared?.())) {
    const message = `${quoteTable(table.name)} has rows already.`;
    throw new UsageError({ code: 'TABLE_NOT_EMPTY', message, remedy: policy.remedyIfFilled ?? 'Empty it first.' });
  }

  const marksAfterCommit = change.kind === 'insert' && change.bulk && database.bulkLoadsAlone === true;
  const settings = settingsFor(options, database, inOrder(change, options));
  const spent = policy.deleteLobDataFiles ? new SpentFiles(context.temp) : undefined;
  const unused = [session];
  return {
    settings: existingRows === 'replace' || marksAfterCommit ? allOrNothing(settings) : settings,
    fields,
    columns: change.columns,
    wasEmpty,
    keepsNoBytes: true,
    recall: spent && ((batch) => spent.add(batch, [])),
    openWriter: async ({ instances }) =>
      TableWriter.open(unused.pop() ?? (await database.connect(context, 'write')), {
        change,
        log: new LogTable(database, context, policy.table.schema),
        concurrent: instances > 1,
        first: existingRows === 'replace' ? emptying : undefined,
        marksAfterCommit,
        ignored: policy.ignored ?? [],
        onWritten: spent && ((batch, refusals) => spent.add(batch, refusals)),
      }),
    async close(finished) {
      await unused.pop()?.close();
      if (finished) await spent?.delete();
    },
  };
}

/** Another process may create the same table at the same moment. */
async function createTable(session: Session, definition: string, table: TableName): Promise<void> {
  try {
    await session.execute(definition);
  } catch (error) {
    if (!['already-exists', 'bad-row'].includes(conditionOf(error) ?? '') || !(await session.describeTable(table)))
      throw error;
  }
}

/** True where rows must reach the table in source order, which takes a single instance. */
function inOrder(change: Change, { instances }: TargetOptions): boolean {
  if (change.kind === 'statements') return true;
  const { table, columns } = change;
  const numbersRows = table.columns.some(
    ({ name, counts }) => counts && !columns.some((column) => column.name === name),
  );
  return table.orderMatters || (numbersRows && instances === undefined);
}

function settingsFor(options: TargetOptions, { defaults, mostWriters }: Database, alone: boolean): WriteSettings {
  const commitIsGiven = options.commitRows !== undefined || options.commitBytes !== undefined;
  const commitRows =
    options.commitRows ?? (commitIsGiven ? Infinity : Math.max(defaults.commitRows, options.batchRows ?? 0));
  const commitBytes = options.commitBytes ?? (commitIsGiven ? Infinity : defaults.commitBytes);
  return {
    instances: alone ? 1 : Math.min(options.instances ?? defaults.instances, mostWriters),
    batchRows: Math.min(options.batchRows ?? defaults.batchRows, commitRows),
    batchBytes: options.batchBytes ?? Math.min(defaults.batchBytes, commitBytes),
    commitRows,
    commitBytes,
  };
}

function refuseCascades({ name, cascadesTo }: Table): void {
  if (cascadesTo.length === 0) return;
  throw new UsageError({
    code: 'DELETE_WOULD_CASCADE',
    message: `Deleting the rows of ${quoteTable(name)} would delete or change rows of ${cascadesTo.join(', ')}.`,
    remedy: 'Use an upsert instead, or empty the tables yourself.',
  });
}

async function isEmpty(session: Session, { database, table }: TablePolicy): Promise<boolean | undefined> {
  const rows = await unlessDenied(session.query(database.dialect.anyRow(table)));
  return rows && rows.length === 0;
}

/** A user may be allowed to insert into a table and not to read it. */
function unlessDenied<T>(query: Promise<T>): Promise<T | undefined> {
  return query.catch((error: unknown) => {
    if (conditionOf(error) !== 'denied') throw error;
    return undefined;
  });
}
