import type { Column, Schema } from '../../schema/types';
import type { ListedTable, StoredColumn, Table, TableColumn, TableName } from '../contract';
import { quoteTable } from '../sql-text';
import { checkFor, onText } from './checks';
import type { Connection } from './connection';
import { typeFromCatalog } from './dialect';
import { baseName, checkOfType } from './user-types';

/** One row for the table, with its columns as JSON. A domain is followed down to its base type. */
const DESCRIBE_TABLE = `
  SELECT n.nspname, c.relname, c.relkind, c.reltuples,
    EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)
      OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND confrelid = c.oid),
    to_json(ARRAY(SELECT conrelid::regclass::text FROM pg_constraint
      WHERE confrelid = c.oid AND conrelid <> c.oid AND confdeltype IN ('c', 'n', 'd'))),
    to_json(ARRAY(SELECT a.attname FROM pg_constraint k, unnest(k.conkey) WITH ORDINALITY u (number, position), pg_attribute a
      WHERE k.conrelid = c.oid AND k.contype = 'p' AND a.attrelid = c.oid AND a.attnum = u.number ORDER BY u.position)),
    to_json(ARRAY(
      SELECT json_build_object(
        'name', a.attname, 'typeId', a.atttypid,
        'declared', format_type(a.atttypid, a.atttypmod), 'base', b.name, 'modifier', b.modifier,
        'notNull', a.attnotnull OR b.required, 'generated', a.attgenerated <> '',
        'hasDefault', a.atthasdef OR a.attidentity <> '' OR b.defaulted,
        'counts', a.attidentity <> '' OR EXISTS (SELECT FROM pg_attrdef
          WHERE adrelid = c.oid AND adnum = a.attnum AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%'))
      FROM pg_attribute a, LATERAL (
        WITH RECURSIVE chain (id, modifier, required, defaulted) AS (
          SELECT a.atttypid, a.atttypmod, false, false
          UNION ALL
          SELECT t.typbasetype, greatest(modifier, t.typtypmod), required OR t.typnotnull, defaulted OR t.typdefault IS NOT NULL
          FROM chain JOIN pg_type t ON t.oid = id WHERE t.typtype = 'd')
        SELECT ${baseName('t')} AS name, modifier, required, defaulted
        FROM chain JOIN pg_type t ON t.oid = id WHERE t.typtype <> 'd') b
      WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum)),
    to_json(ARRAY(SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
      WHERE indrelid = c.oid))
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.oid = to_regclass($1) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')`;

const DESCRIBE_TYPES = `
  SELECT format_type(t.oid, f.modifier), ${baseName('t')}
  FROM unnest($1::oid[], $2::integer[]) WITH ORDINALITY f (id, modifier, position) JOIN pg_type t ON t.oid = f.id
  ORDER BY f.position`;

/** Partitions are reached through their parent, and an extension's tables are its own business. */
const LIST_TABLES = `
  WITH listed AS (
    SELECT c.oid, n.nspname, c.relname,
      json_strip_nulls(json_build_object('schema', nullif(n.nspname, current_schema), 'name', c.relname)) AS name
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)'
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))
  SELECT json_build_object('name', name, 'parents', ARRAY(
    SELECT parent.name FROM pg_constraint k JOIN listed parent ON parent.oid = k.confrelid WHERE k.conrelid = listed.oid))
  FROM listed ORDER BY nspname, relname`;

interface CatalogColumn {
  readonly name: string;
  readonly declared: string;
  readonly base: string;
  readonly modifier: number;
  readonly notNull: boolean;
  readonly generated?: boolean;
  readonly hasDefault?: boolean;
  readonly counts?: boolean;
}

export interface PostgresTable extends Table {
  /** `relkind`. */
  readonly kind: string;
  readonly estimatedRows: number;
}

function storedColumn({ name, declared, base, modifier, notNull }: CatalogColumn): StoredColumn {
  const native = { dialect: 'postgres', type: declared } as const;
  return {
    name,
    type: typeFromCatalog(base, modifier),
    notNull,
    native,
    storedAs: base,
    refusesNul: true,
    check: checkFor(base, modifier, declared),
  };
}

export async function describeTable(connection: Connection, table: TableName): Promise<PostgresTable | undefined> {
  const [row] = (await connection.query(DESCRIBE_TABLE, [quoteTable(table)])).rows as string[][];
  if (!row) return undefined;
  const [schema, name, kind, estimatedRows, orderMatters, cascadesTo, primaryKey, listed, indexedBy] = row;
  const columns: TableColumn[] = [];
  for (const column of JSON.parse(listed) as (CatalogColumn & { typeId: string })[]) {
    const { base, typeId, modifier, declared } = column;
    const inside = base === 'other' ? await checkOfType(connection, typeId, modifier, declared) : undefined;
    columns.push({
      name: column.name,
      generated: column.generated === true,
      required: column.notNull && !column.hasDefault,
      counts: column.counts === true,
      target: () => ({ ...storedColumn(column), ...(inside && { check: onText(inside) }) }),
    });
  }
  return {
    name: { schema, name },
    kind,
    estimatedRows: Number(estimatedRows),
    orderMatters: orderMatters === 't',
    cascadesTo: JSON.parse(cascadesTo) as string[],
    primaryKey: JSON.parse(primaryKey) as string[],
    indexedBy: JSON.parse(indexedBy) as string[],
    columns,
  };
}

export async function listTables(connection: Connection): Promise<ListedTable[]> {
  return (await connection.query(LIST_TABLES)).rows.map(([table]) => JSON.parse(table as string) as ListedTable);
}

/** The columns of a query, without running it. */
export async function describeQuery(connection: Connection, query: string): Promise<StoredColumn[]> {
  const { fields } = await connection.query(`SELECT * FROM (${query}) AS query LIMIT 0`);
  const lists = [fields.map(({ dataTypeID }) => dataTypeID), fields.map(({ dataTypeModifier }) => dataTypeModifier)];
  const { rows } = await connection.query(
    DESCRIBE_TYPES,
    lists.map((list) => `{${list.join(',')}}`),
  );
  return fields.map(({ name, dataTypeModifier: modifier }, index) => {
    const [declared, base] = rows[index] as string[];
    return storedColumn({ name, declared, base, modifier, notNull: false });
  });
}

/** A type that the other database has and this one lacks, such as an enum, is created as the column's own type. */
export async function withKnownTypes(connection: Connection, schema: Schema<unknown>): Promise<Schema<unknown>> {
  const known = new Map<string, boolean>();
  const columns: Column[] = [];
  for (const column of schema.columns) {
    const type = column.native?.dialect === 'postgres' ? column.native.type : undefined;
    if (type !== undefined && !known.has(type)) {
      const found = await connection.query('SELECT to_regtype($1)', [type]).catch(() => undefined);
      known.set(type, Boolean(found?.rows[0][0]));
    }
    columns.push(type === undefined || known.get(type) ? column : { ...column, native: undefined });
  }
  return { ...schema, columns };
}
