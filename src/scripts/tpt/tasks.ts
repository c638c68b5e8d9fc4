// An APPLY with no SELECT: DDL, a delete task or OS commands.
import { existsSync } from 'node:fs';
import { readTextFile } from '../text-file';
import { requireDistinctTables } from './default-databases';
import { unsetVariable } from './job-variables';
import { databaseOf, type Side } from './logons';
import type { OperatorUse } from './operator-use';
import { Call, type Term } from './plan';
import type { Scope } from './scope';
import type { DmlGroup } from './syntax';
import { splitStatements } from './teradata-use';

export function taskOf(scope: Scope, use: OperatorUse, groups: readonly DmlGroup[], side: Side): Term {
  const { variables } = scope;
  if (groups.some(({ branch, statements }) => branch !== undefined || statements.some(({ sql }) => !sql))) {
    throw use.misplaced('and without a SELECT there are no rows for CASE or $INSERT');
  }
  const written = groups.map(({ statements }) =>
    statements.flatMap(({ sql = [] }) => variables.value(sql)).map(String),
  );
  if (use.type === 'OS COMMAND') {
    const given = use.written('OsCmd') ?? (written.length > 0 ? written.flat() : use.required('OsCmd', 'OsCmd'));
    const commands = [given].flat().flatMap((command) => (command === null ? [] : String(command)));
    return new Call('tpt.osCommand', { commands, ignoreErrors: use.isOn('IgnoreError') || undefined });
  }
  if (use.type.startsWith('LOAD') && groups.length === 0) {
    throw scope.unsupported('a staged load', 'Load all the files in one step, with a wildcard or UNION ALL.', use.at);
  }
  const isDeleteTask = use.type === 'UPDATE STANDALONE' || (use.type === 'UPDATE' && use.isOn('DeleteTask'));
  if (use.type !== 'DDL' && !isDeleteTask) throw use.misplaced('and no SELECT gives it rows');

  const statements = [...written.map((group) => (group.length === 1 ? group[0] : group)), ...fromFile(scope, use)];
  requireDistinctTables(scope, use, side, statements.flat());
  const errorList = [use.setting('ErrorList') ?? []].flat().flatMap((codes) => String(codes ?? '').match(/\w+/g) ?? []);
  const options = {
    database: databaseOf(scope, use, side),
    statements,
    errorList: errorList.length > 0 ? errorList : undefined,
  };
  if (statements.length === 0 && use.written('SQLCmdFileName') === undefined)
    throw use.misplaced('and is given no SQL');
  return new Call('DDL', new Call('tpt.translated', options));
}

function fromFile(scope: Scope, use: OperatorUse): string[] {
  const at = use.placeOf('SQLCmdFileName');
  const written = String(use.written('SQLCmdFileName') ?? '');
  const [unset] = scope.variables.unsetIn(written);
  if (unset) throw scope.error(unsetVariable(unset), at);
  const file = String(scope.variables.fix(written));
  if (file === '') return [];
  if (scope.options.purpose !== 'validate' || existsSync(file)) return splitStatements(readTextFile(file));
  const message = `There is no file ${file} here, so its SQL is not checked.`;
  scope.report('note', { code: 'FILE_NOT_FOUND', message, remedy: 'It has to be there when the job runs.' }, at);
  return [];
}
