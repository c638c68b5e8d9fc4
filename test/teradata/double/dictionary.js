// The views of DBC. Their CHAR columns are padded, and their names keep the letter case that they were created in.
const VIEWS = {
  TABLESV: ['TableKind', (table) => [[table.indexes.some(({ number }) => number === 1) ? 'T  ' : 'O  ']]],
  COLUMNSV: [
    'ColumnName DefaultValue IdColType UpperCaseFlag',
    (table) =>
      table.columns.map(({ name, initial, identity, type }) => [
        name,
        initial ? 'given' : null,
        identity ? 'GA    ' : null,
        type.uppercase ? 'U  ' : 'C  ',
      ]),
  ],
  INDICESV: [
    'IndexNumber IndexType UniqueFlag ColumnName ColumnPosition',
    (table) =>
      table.indexes.flatMap(({ number, type, unique, positions }) =>
        positions.map((at, place) => [
          String(number),
          `${type}  `,
          unique ? 'Y  ' : 'N  ',
          table.columns[at].name,
          String(place + 1),
        ]),
      ),
  ],
  TRIGGERSV: ['SubjectTableDataBaseName', () => []],
  ALL_RI_CHILDRENV: ['ChildDB ChildTable ParentDB ParentTable', () => []],
};

function dictionaryView(name, tables) {
  const [names, rowsOf] = VIEWS[name.toUpperCase()] ?? [];
  if (!names) return undefined;
  const stored = [...tables.values()].filter(({ volatile }) => !volatile);
  const rows = stored.flatMap((table) => rowsOf(table).map((row) => [table.database, table.name, ...row]));
  const columns = `DatabaseName TableName ${names}`
    .split(' ')
    .map((name) => ({ name, type: { name: 'VARCHAR', size: 128, caseBlind: true } }));
  return { columns, rows: new Map(rows.entries()), lookups: [] };
}

module.exports = { dictionaryView };
