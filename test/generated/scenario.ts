// Turns a seed into two databases, the options of a copy between them, and what goes wrong on the way.
import type { CopyOptions } from '../../src';
import { quoted, type Databases, type Dialect, type Scenario, type Table } from './model';
import { Random } from './random';
import { changeStatements, setupStatements, writerFor } from './statements';
import { DELETE_ACTIONS, TableChooser, type Setting } from './tables';

const PAIRS: readonly Readonly<Record<'source' | 'target', Dialect>>[] = [
  { source: 'sqlite', target: 'sqlite' },
  { source: 'postgres', target: 'postgres' },
  { source: 'sqlite', target: 'postgres' },
  { source: 'postgres', target: 'sqlite' },
];
const MODES = [undefined, 'append', 'replace', 'upsert'] as const;

/** Any sixteen seeds in a row have every pair of databases in every mode. */
export const COMBINATIONS = PAIRS.length * MODES.length;

export function needsPostgres(seed: number): boolean {
  return seed % PAIRS.length !== 0;
}

function chooseDatabases(random: Random, setting: Setting): Databases {
  const tables = new TableChooser(random, setting).choose();
  const filled = tables.filter(({ keyLength, module, target }) => keyLength === 1 && !module && target.ids.length > 0);
  const bystander = { refersTo: random.maybe(35, filled), action: random.pick(DELETE_ACTIONS) };
  return { dialects: setting.dialects, tables, bystander: random.maybe(60, [bystander]) };
}

/** A table that makes sense without the others, and keeps its name when it is copied alone. */
function standsAlone(table: Table, { tables }: Databases): boolean {
  const isParent = tables.some(({ inherits }) => inherits === table);
  return !isParent && table.schema === undefined && !table.columns.some(({ references }) => references);
}

/** Quotes would ask for that letter case exactly, so a name has them only where it needs them. */
function asTyped(name: string): string {
  return /[."]/.test(name) ? quoted(name) : name;
}

function chooseObstacle(random: Random, databases: Databases, copied: readonly Table[]): Scenario['obstacle'] {
  const candidates = copied.filter(({ isInTarget, module, source }) => isInTarget && !module && source.ids.length > 0);
  const table = random.maybe(75, candidates);
  if (!table) return { afterSteps: random.below(copied.length), milliseconds: random.pick([0, random.below(150)]) };
  return random.pick(writerFor(databases, 'target').obstacles(table, random.pick(table.source.ids)));
}

export function generate(seed: number): Scenario {
  const random = new Random(seed);
  const dialects = PAIRS[seed % PAIRS.length];
  const mode = MODES[Math.floor(seed / PAIRS.length) % MODES.length];
  const targetHas = random.percent(mode ? 55 : 4) ? 'rows' : random.pick(['nothing', 'tables', 'tables'] as const);
  const databases = chooseDatabases(random, { dialects, mode, targetHas });
  const { tables } = databases;
  const only = random.maybe(
    12,
    tables.filter((table) => standsAlone(table, databases)),
  );
  const copied = only ? [only] : tables;
  const hasPolicy = copied.some(({ source, target }) => source.hasPolicy || target.hasPolicy);
  const options: CopyOptions = {
    mode,
    table: only && asTyped(only.names.source),
    batchRows: random.maybe(50, [1, 2, 5]),
    commitRows: random.maybe(70, [1, 2, 4]),
    instances: random.maybe(20, [2, 3]),
    visibleRows: random.maybe(hasPolicy ? 70 : 0, [true]),
    // Where lobport compares the two sides itself, a wrong result may never reach the judge, so that is mostly off.
    verify: random.percent(30) ? random.pick([true, undefined]) : false,
  };
  const obstacle = random.percent(50) ? chooseObstacle(random, databases, copied) : undefined;
  const setup = { source: setupStatements(databases, 'source'), target: setupStatements(databases, 'target') };
  // A run that ends well is sometimes followed by the next night's, in the modes that are meant for that.
  const runsTwice = obstacle !== undefined || ((mode === 'replace' || mode === 'upsert') && random.percent(40));
  const changes = runsTwice ? changeStatements(databases, random) : undefined;
  return { ...databases, options, copied, setup, obstacle, changes };
}
