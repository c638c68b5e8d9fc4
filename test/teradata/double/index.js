// A strict double of the `teradatasql` module, with a small database behind it. It opens no socket: a host is a file in
// a folder. It shares no code with the adapter, and where the documentation leaves doubt it does the most harmful thing.
const { writeSync } = require('node:fs');
const { Cursor } = require('./cursor');
const { OperationalError, databaseError, driverError } = require('./errors');
const { Session } = require('./session');
const { System } = require('./system');

const PARAMETERS = (
  'host user password database account logmech logdata dbs_port https_port sslmode sslca sslcapath sslcipher sslcrc sslprotocol ' +
  'encryptdata cop coplast tmode teradata_values lob_support sip_support max_message_body connect_timeout logon_timeout ' +
  'request_timeout redrive reconnect_count reconnect_interval log sessions govern error_table_database ' +
  'jws_private_key jws_cert jws_algorithm oidc_clientid oidc_scope oidc_token oidc_sslmode browser_timeout code_append_file'
).split(' ');

/** What tests can switch, with `System.set`. */
const SWITCHES = {
  password: 'p@ss/word',
  /** The longest LOB that can be bound or fetched whole. */
  largestValue: 20 * 1024 * 1024,
  /** The database's setting under which a request of only INSERTs undoes just those that fail. */
  statementIndependence: true,
  amps: 4,
  /** The row-hash locks that a transaction may hold on one AMP: half of a lock table of 51,860. */
  rowLocksPerAmp: 25_930,
  /** What FastExport has to report once its rows are fetched. */
  exportErrors: '',
  /** Whether FastLoad and FastExport can be had. */
  bulkSlots: true,
  warnsOfDuplicates: false,
  /** A row that another session inserts as soon as a FastLoad is applied. */
  strayRow: undefined,
  /** Whether a batch has a count for each row, or for its first only. */
  countsEachRow: true,
  /** Whether bytes that are bound lose their last one, and a CLOB of up to 64,000 characters is cut as a VARCHAR is. */
  spoilsLobs: false,
};

function connect(folder, parameters) {
  for (const [name, value] of Object.entries(parameters)) {
    if (!PARAMETERS.includes(name) || typeof value !== 'string')
      throw driverError(`Unable to parse the parameter ${name}.`);
  }
  if (![undefined, 'DEFAULT', 'ANSI', 'TERA'].includes(parameters.tmode)) throw driverError('Invalid tmode.');
  if (parameters.logmech === 'BEARER' && !parameters.jws_private_key) throw driverError('Missing jws_private_key.');
  if (parameters.logmech === 'CODE') writeSync(1, 'Go to https://login.invalid and enter the code WXYZ\n');
  const system = new System(folder, parameters.host);
  const switches = { ...SWITCHES, ...system.switches() };
  system.note(`LOGON ${JSON.stringify({ ...parameters, password: undefined, argv: process.argv.slice(2) })}`);
  if (parameters.password !== switches.password) {
    system.close();
    throw databaseError(
      8017,
      `The UserId, Password (${parameters.password}, ${JSON.stringify(parameters.password)}) or Account is invalid.`,
    );
  }
  const session = new Session(system, switches, parameters);
  const cursors = new Set();
  return {
    get autocommit() {
      return session.autocommit;
    },
    set autocommit(on) {
      if (on && session.store.pending.length > 0) session.endTransaction(true);
      session.autocommit = on;
    },
    cursor: () => new Cursor(session, cursors),
    commit: () => session.endTransaction(true),
    rollback: () => session.endTransaction(false),
    cancel: () => void (session.isCancelled = true),
    close() {
      system.note(`LOGOFF with ${cursors.size} open cursors`);
      for (const cursor of cursors) cursor.close();
      system.close();
    },
  };
}

/** The module, for the hosts whose files are in `folder`. */
const driverFor = (folder) => ({ OperationalError, connect: (parameters) => connect(folder, parameters) });

module.exports = { PASSWORD: SWITCHES.password, System, driverFor };
