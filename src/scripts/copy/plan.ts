// Turns a source, a target and options into a plain job. Given the same command again, it makes a job with the same
// name, steps and operators, whatever an earlier run has left in the target: that is what lets a copy resume.
import { basename } from 'node:path';
import type { Database, ListedTable, Table, TableName } from '../../databases/contract';
import { isExact } from '../../databases/find-table';
import { parseTableName, quoteTable, tableLabel } from '../../databases/sql-text';
import type { Branch, Consumer, StepContext } from '../../engine/contracts';
import type { Job } from '../../engine/job';
import { UsageError, finding, invalidOption, type Finding } from '../../errors';
import { STANDARD_STREAM } from '../../formats/files/input';
import { stemOf } from '../../formats/files/lob-folder';
import { Files } from '../../operators/files';
import { openDatabase } from '../../operators/options';
import { isLob } from '../../schema/types';
import { checkOptions } from './check-options';
import type { TransferOptions } from './copy-options';
import { parseEndpoint, sourceBranch, type Endpoint } from './endpoints';
import { exportTarget } from './export-target';
import { ownFiles, refuseSameDatabase, refuseSameFiles, refuseSameTable } from './overlap';
import type { SourceOptions } from './source-options';
import { tableTarget } from './table-target';
import * as tables from './tables';
import { sharedTable, targetNames } from './target-names';

/** One step of a copy. */
export interface Leg {
  readonly name: string;
  readonly branch: Branch;
  readonly consumer: Consumer;
  /** How the rows that were written are read back. */
  readonly written: SourceOptions;
  /** Where the target is a table. */
  readonly table?: {
    readonly database: Database;
    readonly name: TableName;
    readonly exists: boolean;
    readonly hasTriggers: boolean;
  };
}

export interface CopyPlan {
  readonly job: Job;
  readonly source: Endpoint;
  readonly target: Endpoint;
  readonly options: TransferOptions;
  readonly legs: readonly Leg[];
  /** Rows go from a database into a table whose triggers may change them, or may write to another that is copied. */
  readonly hasTriggers: boolean;
  /** Statements to run on the target before the job. */
  readonly preparation: readonly string[];
}

type DatabaseEndpoint = Endpoint & { kind: 'database' };

/** Looks at both sides, and changes nothing. Throws UsageError where the copy cannot be made as asked. */
export async function planCopy(
  from: string,
  to: string,
  options: TransferOptions,
  outer: StepContext,
): Promise<CopyPlan> {
  const findings: Finding[] = [];
  const context = { ...outer, notify: (found: Finding) => void findings.push(found) };
  const [source, target] = [parseEndpoint(from), parseEndpoint(to)];
  checkOptions(source, target, options);
  refuseSameFiles(source, target);
  const isWhole = source.kind === 'database' && target.kind === 'database' && !options.table && !options.query;
  const legs = isWhole
    ? await everyTable(source, target, options, context)
    : target.kind === 'database'
      ? [await toTable(source, target, await findTargetTable(source, target, options, context), options, context)]
      : [await toFiles(source, target, options, context)];
  const names = legs.flatMap(({ table }) => (table && !table.exists ? [table.name] : []));
  const job: Job = {
    name: isWhole ? 'copy' : `copy-${legs[0].name}`,
    steps: legs.map(({ name, branch, consumer }) => ({
      kind: 'transfer',
      name,
      branches: [branch],
      consumers: [consumer],
    })),
    findings,
  };
  // A schema that the user typed may be a slip; one that the source has is not.
  const preparation =
    target.kind === 'database' && source.kind === 'database' && options.targetTable === undefined && !options.query
      ? await tables.missingSchemas(openDatabase(target.url), names, context)
      : [];
  const hasTriggers = source.kind === 'database' && legs.some(({ table }) => table?.hasTriggers);
  return { job, source, target, options, legs, hasTriggers, preparation };
}

function nameOfFile(path: string): string | undefined {
  return path === STANDARD_STREAM ? undefined : basename(stemOf(path));
}

function targetTableFor(source: Endpoint, target: DatabaseEndpoint, options: TransferOptions): TableName {
  const { dialect } = openDatabase(target.url);
  const { targetTable, table, query } = options;
  if (targetTable !== undefined) return parseTableName(targetTable, dialect);
  if (table !== undefined && source.kind === 'database' && query === undefined) {
    const own = openDatabase(source.url).dialect;
    const name = parseTableName(table, own);
    return own.name === dialect.name ? name : { name: name.name };
  }
  if (table !== undefined) return parseTableName(table, dialect);
  const name = source.kind === 'database' ? undefined : nameOfFile(source.path);
  if (name !== undefined && /^[\p{L}\p{N}_][^*?]*$/u.test(name)) return { name };
  throw invalidOption('Nothing says which table the rows are for.', 'Name it with --table.');
}

async function findTargetTable(
  source: Endpoint,
  target: DatabaseEndpoint,
  options: TransferOptions,
  context: StepContext,
): Promise<TableName> {
  const [database, wanted] = [openDatabase(target.url), targetTableFor(source, target, options)];
  const { targetTable, table, query } = options;
  const keepsName = source.kind === 'database' && targetTable === undefined && query === undefined;
  const from = keepsName ? openDatabase(source.url) : undefined;
  const siblings = from?.dialect.tellsCaseApart ? (await tables.listTables(from, context)).map(({ name }) => name) : [];
  // A source that has both "T" and t must not have the rows of one written over the copy of the other.
  const twins = siblings.filter(({ name }) => name.toLowerCase() === wanted.name.toLowerCase());
  const others = twins.some(({ name }) => name === wanted.name) ? twins.filter(({ name }) => name !== wanted.name) : [];
  if (!database.dialect.tellsCaseApart) {
    if (others.length > 0) throw sharedTable(wanted, others[0], database);
    return wanted;
  }
  if (isExact(targetTable ?? table ?? '') || (await tables.describeTable(database, wanted, context))) return wanted;
  return (await targetNames(database, [wanted], others, context))[0];
}

async function toTable(
  source: Endpoint,
  target: DatabaseEndpoint,
  name: TableName,
  given: TransferOptions,
  context: StepContext,
): Promise<Leg> {
  const database = openDatabase(target.url);
  const existing = await tables.describeTable(database, name, context);
  const options = { ...given, ownRows: given.ownRows || (await bothHaveChildren(source, existing, given, context)) };
  if (existing && source.kind === 'database') {
    await refuseSameTable(openDatabase(source.url), options, database, existing.name, context);
  }
  const like = existing && tables.schemaOfTable(existing, options.header !== false, options.largeObjects);
  const [prefersVarchar, exclude] = [database.dialect.treatsLobsApart, ownFiles(source, target)];
  const branch = await sourceBranch(source, { ...options, like, prefersVarchar, exclude }, context);
  const inBulk = database.bulkLoadsAlone === true && (await suitsBulkLoad(source, existing, options, context));
  // The name is settled, and quotes keep the operators from looking for it in another letter case.
  const table = database.dialect.tellsCaseApart ? quoteTable(name) : tables.tableText(name);
  return {
    name: tableLabel(name),
    branch,
    consumer: tableTarget(target.url, table, options, inBulk),
    written: { table, ownRows: options.ownRows, visibleRows: true },
    table: { database, name, exists: existing !== undefined, hasTriggers: existing?.hasTriggers === true },
  };
}

/** Between two tables that others inherit from, the children's rows belong in the children. */
async function bothHaveChildren(
  source: Endpoint,
  existing: Table | undefined,
  { table, query }: TransferOptions,
  context: StepContext,
): Promise<boolean> {
  if (!existing?.children?.length || source.kind !== 'database' || table === undefined || query !== undefined)
    return false;
  const database = openDatabase(source.url);
  const children =
    (await tables.describeTable(database, parseTableName(table, database.dialect), context))?.children ?? [];
  if (children.length === 0) return false;
  const message = `Both sides have tables that inherit from ${table}, so the rows of ${children.join(', ')} are not copied with it.`;
  context.notify(finding('note', { code: 'ROWS_INHERITED', message, remedy: 'Copy those tables too.' }));
  return true;
}

/** A bulk load drops duplicate rows, so it is only for the rows of a table with a key, bound for an empty one. */
async function suitsBulkLoad(
  source: Endpoint,
  existing: Table | undefined,
  { mode, table, query, schema, shard }: TransferOptions,
  context: StepContext,
): Promise<boolean> {
  if (source.kind !== 'database' || table === undefined || [mode, query, schema, shard].some(Boolean)) return false;
  const database = openDatabase(source.url);
  // SQLite's declarations say too little about its values, and its keys may be NULL.
  if (database.dialect.name === 'sqlite') return false;
  const read = await tables.describeTable(database, parseTableName(table, database.dialect), context);
  const columns = [...(read?.columns ?? []), ...(existing?.columns ?? [])].map((column) => column.target());
  return Boolean(read?.primaryKey.length) && !columns.some(({ type }) => isLob(type) || type.kind === 'opaque');
}

async function toFiles(
  source: Endpoint,
  target: Exclude<Endpoint, DatabaseEndpoint>,
  options: TransferOptions,
  context: StepContext,
): Promise<Leg> {
  const branch = await sourceBranch(source, options, context);
  const { mode, table, query, nameColumn, contentColumn } = options;
  const name = table ?? nameOfFile(target.path) ?? 'rows';
  // Where both sides are files, the flags describe the one that exists.
  const { format, indicators, delimiter, header, nullText, encoding, text } = source.kind === 'file' ? {} : options;
  const written = { format, indicators, delimiter, header, nullText, encoding, text };
  if (target.kind === 'folder') {
    const folder = { directory: target.path, nameColumn, contentColumn, encoding };
    return { name, branch, consumer: Files.consumer({ ...folder, mode: mode === 'replace' ? mode : 'new' }), written };
  }
  const database = source.kind === 'database' ? openDatabase(source.url) : undefined;
  const findLarge =
    database && table !== undefined && query === undefined
      ? tables.largeColumnsOf(database, parseTableName(table, database.dialect))
      : undefined;
  return { name, branch, consumer: exportTarget(target.path, { ...written, mode }, findLarge), written };
}

async function everyTable(
  source: DatabaseEndpoint,
  target: DatabaseEndpoint,
  options: TransferOptions,
  context: StepContext,
): Promise<Leg[]> {
  const [from, to] = [openDatabase(source.url), openDatabase(target.url)];
  await refuseSameDatabase(from, to, context);
  const listed = await tables.listTables(from, context);
  const ordered = tables.inOrder(listed.filter(({ leftOut }) => leftOut === undefined));
  if (ordered.length === 0) {
    throw new UsageError({
      code: 'NO_SUCH_TABLE',
      message: `There is no table in ${from.label}.`,
      remedy: 'Check the URL.',
    });
  }
  for (const found of await leftBehind(listed, from, to, context)) context.notify(found);
  const wanted = ordered.map((name) => (from.dialect.name === to.dialect.name ? name : { name: tableLabel(name) }));
  const names = await targetNames(to, wanted, wanted, context);
  // Each step would refuse its own table, but only after the earlier ones had run.
  if (options.mode === undefined && !(await tables.mayBeResumed(to, context))) {
    const filled = await tables.filledTables(to, names, context);
    if (filled.length > 0) {
      throw new UsageError({
        code: 'TABLE_NOT_EMPTY',
        message: `The target has rows already, in ${filled.map(tableLabel).join(', ')}.`,
        remedy: 'Say what to do with them: --mode append, replace or upsert.',
      });
    }
  }
  const legs: Leg[] = [];
  for (const [at, table] of ordered.entries()) {
    const own = { ...options, table: tables.tableText(table), ownRows: true };
    legs.push(await toTable(source, target, names[at], own, context));
  }
  return legs;
}

async function leftBehind(
  listed: readonly ListedTable[],
  from: Database,
  to: Database,
  context: StepContext,
): Promise<Finding[]> {
  const leftOut = listed.filter((table) => table.leftOut !== undefined);
  // An index that both databases keep up to date by themselves loses nothing.
  const rebuilt = leftOut.some(({ isDerived }) => isDerived) ? await tables.listTables(to, context) : [];
  const isRebuilt = ({ name, isDerived }: ListedTable): boolean =>
    isDerived === true &&
    rebuilt.some((other) => other.isDerived && other.name.name.toLowerCase() === name.name.toLowerCase());
  const warnings = leftOut
    .filter((table) => !isRebuilt(table))
    .map(({ name, leftOut: reason }) =>
      finding('warning', {
        code: 'TABLE_LEFT_OUT',
        message: `${tableLabel(name)} is left out, since ${reason}.`,
        remedy: 'If the target needs it, create and fill it there.',
      }),
    );
  return [...warnings, ...((await from.findUncopied?.(context)) ?? [])];
}
