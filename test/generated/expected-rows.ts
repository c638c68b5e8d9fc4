// Reads a table's rows on either side, and works out which of them the target has to hold after a copy.
import { LARGE_OBJECTS } from './column-types';
import { SKIPPED_ID, carriesRowid, isVisible, nameIn, quoted, reactionOf } from './model';
import type { Scenario, Side, Table } from './model';
import type { Row, Store } from './stores';

/** The rows in a form that is the same on both sides: the id first, and the target's own column last. */
export async function readRows(scenario: Scenario, side: Side, store: Store, table: Table): Promise<Row[]> {
  const { dialects } = scenario;
  const isPostgres = dialects[side] === 'postgres';
  // A table that the copy creates for SQLite's bytes holds them as bytea.
  const hasObjects = isPostgres && (table.isInTarget || dialects.source === 'postgres');
  const values = table.columns.map(({ name, type }) =>
    hasObjects && LARGE_OBJECTS.includes(type) ? `lo_get(${quoted(name)})` : quoted(name),
  );
  if (dialects.source === 'sqlite' && dialects.target === 'sqlite') {
    // A STRICT table declares other types than its counterpart does, and so stores other classes.
    if (!table.isInTarget || table.source.isStrict === table.target.isStrict) {
      values.push(...values.map((value) => `typeof(${value})`));
    }
  }
  if (carriesRowid(scenario, table)) values.push('rowid');
  if (table.hasOwnColumn) values.push(side === 'target' ? 'own' : "'new'");
  const only = isPostgres && !table[side].partitions ? 'ONLY ' : '';
  const rows = await store.rows(`SELECT ${values.join(', ')} FROM ${only}${nameIn(scenario, side, table)}`);
  return rows.map((row) => row.map((cell, at) => (cell && table.columns[at]?.type.normal?.(cell)) ?? cell));
}

/** What the database's own load of the source's rows would store, given the target's triggers and rules. */
export function arriving(scenario: Scenario, table: Table, source: readonly Row[]): Row[] {
  const reaction = reactionOf(scenario, table);
  const stamp = reaction === 'shout' ? table.columns.findIndex(({ name }) => name === 'stamp') : -1;
  return source
    .filter(([id]) => !(scenario.options.visibleRows && table.source.hasPolicy) || isVisible(Number(id)))
    .filter(([id]) => !reaction?.startsWith('skip') || Number(id) !== SKIPPED_ID)
    .map((row) => row.map((cell, at) => (at === stamp ? (cell?.toUpperCase() ?? null) : cell)));
}

/** The rest of a key follows from its id, so the id alone tells which row is updated. */
export function upserted(table: Table, old: readonly Row[], incoming: readonly Row[]): Row[] {
  const byId = new Map(old.map((row) => [row[0], row]));
  for (const row of incoming) {
    const earlier = byId.get(row[0]);
    byId.set(row[0], earlier && table.hasOwnColumn ? [...row.slice(0, -1), ...earlier.slice(-1)] : row);
  }
  return [...byId.values()];
}

export function expectedRows(
  { options }: Scenario,
  table: Table,
  old: readonly Row[],
  incoming: readonly Row[],
): Row[] {
  if (options.mode === 'upsert') return upserted(table, old, incoming);
  if (options.mode === 'append') return [...old, ...incoming];
  const hidden = options.visibleRows && table.target.hasPolicy ? old.filter(([id]) => !isVisible(Number(id))) : [];
  return [...hidden, ...incoming];
}

/** Says how two collections of rows differ, in whatever order they are. Gives nothing if they are equal. */
export function differences(what: string, expected: readonly Row[], actual: readonly Row[]): string[] {
  const surplus = actual.map((row) => JSON.stringify(row));
  const missing: string[] = [];
  for (const row of expected.map((each) => JSON.stringify(each))) {
    if (surplus.includes(row)) surplus.splice(surplus.indexOf(row), 1);
    else missing.push(row);
  }
  const tell = (rows: string[], fault: string): string[] =>
    rows.length > 0 ? [`${what}: ${rows.length} ${fault}, such as ${rows[0].replace(/(..)\1{20,}/g, '$1...')}`] : [];
  return [...tell(missing, 'missing'), ...tell(surplus, 'too many')];
}
