// An APPLY with several targets and a CASE runs as several steps. Each reads the source anew, and must find the same rows.
import type { TableName } from '../../databases/contract';
import { tableAt, tableLabel } from '../../databases/sql-text';
import { teradataDialect } from '../../databases/teradata/dialect';
import { statementsOf } from './consumers';
import { systemOf } from './logons';
import type { OperatorUse } from './operator-use';
import type { Scope } from './scope';
import type { DmlGroup } from './syntax';
import { Draft } from './translate-sql-draft';
import { tablePositions } from './translate-sql-tables';

export interface Target {
  readonly use: OperatorUse;
  readonly groups: readonly DmlGroup[];
}

function tablesIn(scope: Scope, sql: string): TableName[] {
  const draft = new Draft(scope.variables.peek(sql).toLowerCase(), teradataDialect);
  return [...tablePositions(draft)].flatMap((at) => tableAt(draft.tokens, at, teradataDialect)?.table ?? []);
}

/** A name with no database may lead to any. */
function mayBeSame(a: TableName, b: TableName): boolean {
  return a.name === b.name && (a.schema ?? b.schema) === (b.schema ?? a.schema);
}

/** Throws if the last step would read other rows than the first. `earlier` are the targets of the steps before the last. */
export function requireSameRows(scope: Scope, producers: readonly OperatorUse[], earlier: readonly Target[]): void {
  const { sourceDatabase, targetDatabase } = scope.options;
  for (const producer of producers) {
    const refuse = (source: string): Error =>
      scope.unsupported(
        `a CASE among several targets when the source is ${source}, since each such target reads the source again`,
        'Write the rows to a file in one step, and apply them from that file in the next.',
        producer.at,
      );
    const given = (name: string): string => String(producer.written(name) ?? '');
    if (producer.isFile) {
      if (scope.variables.peek(given('FileName')) === '-') throw refuse('standard input');
      continue;
    }
    const read = tablesIn(scope, given('SelectStmt') || `FROM ${given('SourceTable')}`);
    const system = sourceDatabase ?? systemOf(scope, producer);
    const changed = earlier
      .filter(({ use }) => !use.isFile && (targetDatabase ?? systemOf(scope, use)) === system)
      .flatMap(({ use, groups }) => statementsOf(scope, use, groups))
      .flatMap((sql) => tablesIn(scope, sql).slice(0, 1))
      .find((written) => read.some((table) => mayBeSame(table, written)));
    if (changed) throw refuse(`${tableLabel(changed)}, which one of them changes`);
  }
}
