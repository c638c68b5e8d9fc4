// Statements run on the server, over a temporary table that COPY fills. So a batch is still one round trip, and its LOBs
// still stream.
import { namesOf } from '../../schema/names';
import type { Change, KeyedAction, StatementGroup, StoredColumn } from '../contract';
import { quoteName, quoteTable, quoteText } from '../sql-text';
import type { Connection } from './connection';
import { keysAreIndependent } from './independence';

const STAGING = 'lobport_rows';

/** Where COPY sends the rows, and what is run on either side of it. */
export interface Route {
  readonly relation: string;
  readonly names: readonly string[];
  /** Returns the numbers of the rows that touched nothing. */
  readonly sql: (copyTail: string) => string;
}

export async function stagedRoute(
  connection: Connection,
  { columns, groups, keyed }: Change & { kind: 'statements' },
): Promise<Route> {
  const names = columns.map((_, field) => `f${field}`);
  const definitions = columns.map(({ native }, field) => `${names[field]} ${native?.type}`);
  const shortcut = keyed && (await keysAreIndependent(connection, keyed, columns)) ? allAtOnce(keyed, columns) : '';
  const body = `
    DECLARE lobport_row record; lobport_touched boolean;
    BEGIN
      ${shortcut}
      FOR lobport_row IN SELECT * FROM pg_temp.${STAGING} ORDER BY arrival LOOP
        lobport_touched := false;
        ${groups.map(groupCode).join('\n')}
        IF NOT lobport_touched THEN RETURN NEXT lobport_row.arrival; END IF;
      END LOOP;
    END`;
  // The loop's statements are planned once, perhaps while the table is still empty, so the planner is told to use its keys.
  await connection.query(
    `CREATE TEMPORARY TABLE ${STAGING} (arrival serial, ${definitions.join(', ')});
    CREATE FUNCTION pg_temp.lobport_apply() RETURNS SETOF integer LANGUAGE plpgsql AS ${quoteText(body)};
    SET enable_seqscan = off; SET jit = off`,
  );
  const sql = (tail: string): string =>
    `TRUNCATE pg_temp.${STAGING} RESTART IDENTITY; COPY pg_temp.${STAGING} ${tail};
    SELECT pg_temp.lobport_apply() - 1 ORDER BY 1`;
  return { relation: STAGING, names, sql };
}

function groupCode({ statements, alternatives, when }: StatementGroup): string {
  const code = statements.reduceRight((rest, statement) => {
    const sql = statement.map((part) => (typeof part === 'number' ? `lobport_row.f${part}` : part)).join('');
    const record = `${sql}; IF FOUND THEN lobport_touched := true;`;
    return alternatives && rest ? `${record} ELSE ${rest} END IF;` : `${record} END IF; ${rest}`;
  }, '');
  return when === undefined ? code : `IF lobport_row.f${when} IS NOT NULL THEN ${code} END IF;`;
}

/** Code that does a batch in which no key repeats with one statement, planned for the table as it is by then. */
function allAtOnce({ action, table, key, assigned }: KeyedAction, columns: readonly StoredColumn[]): string {
  const [target, staged] = [`${quoteTable(table.name)} target`, `pg_temp.${STAGING} staged`];
  const fields = (numbers: Iterable<number>): string => Array.from(numbers, (field) => `f${field}`).join(', ');
  const equality = (field: number): string => `${quoteName(columns[field].name)} = staged.f${field}`;
  const change =
    action === 'delete'
      ? `DELETE FROM ${target} USING ${staged}`
      : `UPDATE ${target} SET ${assigned.map(equality).join(', ')} FROM ${staged}`;
  const inserting = `, inserted AS (
    INSERT INTO ${quoteTable(table.name)} (${namesOf(columns).map(quoteName).join(', ')}) OVERRIDING SYSTEM VALUE
    SELECT ${fields(columns.keys())} FROM missing ORDER BY arrival) SELECT 0 WHERE false`;
  // A FULL JOIN is never planned as a nested loop, which would be quadratic here.
  const statement = `
    WITH touched AS (${change} WHERE ${key.map((field) => `target.${equality(field)}`).join(' AND ')} RETURNING staged.arrival),
    missing AS (SELECT staged.* FROM ${staged} FULL JOIN touched ON touched.arrival = staged.arrival WHERE touched.arrival IS NULL)
    ${action === 'upsert' ? inserting : 'SELECT arrival FROM missing'}`;
  return `IF NOT EXISTS (SELECT FROM ${staged} GROUP BY ${fields(key)} HAVING count(*) > 1) THEN
    RETURN QUERY EXECUTE ${quoteText(statement)}; RETURN;
  END IF;`;
}
