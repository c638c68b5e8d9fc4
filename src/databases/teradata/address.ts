// A teradata:// URL as the driver's connection parameters, which are all strings.
import { UsageError } from '../../errors';
import { quoteText } from '../sql-text';

const SSL_MODES = ['DISABLE', 'ALLOW', 'PREFER', 'REQUIRE', 'VERIFY-CA', 'VERIFY-FULL'];
const SWITCHES = ['encryptdata', 'cop', 'coplast', 'govern'];
/**
 * Not `log`, whose output can hold secrets, nor `reconnect_*`, since a reconnection loses the transaction, nor `browser`,
 * which is a command to run.
 */
const PASSED_ON = [
  ...['logmech', 'logdata', 'account', 'sslmode', 'sslca', 'sslcapath', 'sslcipher', 'sslcrc', 'sslprotocol'],
  ...['https_port', 'connect_timeout', 'logon_timeout', 'request_timeout', 'sessions', 'error_table_database'],
  ...['jws_private_key', 'jws_cert', 'jws_algorithm', 'oidc_clientid', 'oidc_scope', 'oidc_token', 'oidc_sslmode'],
  'browser_timeout',
  ...SWITCHES,
];
const KNOWN = [...PASSED_ON, 'query_band', 'time_zone'];
const URL_PARTS =
  /^\w+:\/\/(?:([^:/?]*)(?::([^/?]*))?@)?(?:\[([^\]]+)\]|([^:/?@]+))(?::(\d*))?(?:\/([^?@]*))?(?:\?(.*))?$/;

export interface Address {
  readonly label: string;
  /** Run on each connection, after the logon. */
  readonly setup: readonly string[];
  /** A function, so that printing an address shows no password. */
  parameters(): Record<string, string>;
}

function invalid(what: string): UsageError {
  const remedy = 'Write teradata://USER:PASSWORD@HOST:PORT/DATABASE?logmech=LDAP, with symbols %-encoded.';
  return new UsageError({ code: 'INVALID_URL', message: `The Teradata URL ${what}.`, remedy });
}

function decoded(part: string | undefined): string | undefined {
  try {
    return part ? decodeURIComponent(part) : undefined;
  } catch {
    throw invalid('has a % that starts no escape');
  }
}

function settingsIn(query: string): Partial<Record<string, string>> {
  const settings = Object.fromEntries(new URLSearchParams(query.replaceAll('+', '%2B')));
  if (Object.keys(settings).some((name) => !KNOWN.includes(name))) {
    throw invalid(`has a parameter that is not one of ${KNOWN.join(', ')}`);
  }
  const respell = (name: string, allowed: readonly string[]): void => {
    if (!settings[name]) return;
    const spelling = allowed.find((each) => each.toLowerCase() === settings[name].toLowerCase());
    if (!spelling) throw invalid(`has a value for ${name} that is not one of ${allowed.join(', ')}`);
    settings[name] = spelling;
  };
  respell('sslmode', SSL_MODES);
  for (const name of SWITCHES) respell(name, ['true', 'false']);
  if (settings.time_zone && !/^[+-]\d\d:\d\d$/.test(settings.time_zone)) {
    throw invalid('has a time_zone that is not an offset such as +00:00');
  }
  return { ...settings, logmech: settings.logmech?.toUpperCase() };
}

export function parseAddress(url: string): Address {
  const parts = URL_PARTS.exec(url);
  if (!parts) throw invalid('is malformed, or names no host');
  const [user, password, ipv6, name, port, database] = parts.slice(1, 7).map(decoded);
  if (port && !(Number(port) > 0 && Number(port) < 65_536)) throw invalid('has no valid port');
  const host = (ipv6 ?? name)?.toLowerCase();
  const { query_band: band, time_zone: zone, ...settings } = settingsIn(parts[7] ?? '');
  return {
    // With no database named, it is the user who decides where a bare name leads.
    label: `teradata://${database || !user ? '' : `${user}@`}${host}:${port ?? 1025}/${database ?? ''}`,
    setup: [
      'SET SESSION CHARACTER SET UNICODE PASS THROUGH ON',
      ...(zone ? [`SET TIME ZONE INTERVAL ${zone[0] === '-' ? '-' : ''}'${zone.slice(1)}' HOUR TO MINUTE`] : []),
      ...(band ? [`SET QUERY_BAND = ${quoteText(band.trim().replace(/;?$/, ';'))} FOR SESSION`] : []),
    ],
    parameters() {
      const all = {
        ...settings,
        // The driver's default would send rows in the clear wherever it finds no TLS.
        encryptdata: settings.encryptdata || 'true',
        host,
        dbs_port: port,
        database,
        user,
        password: password ?? process.env.TERADATA_PASSWORD,
        // TERA mode cuts a long value without a word, and the driver's own values round decimals and timestamps.
        tmode: 'ANSI',
        teradata_values: 'false',
      };
      return Object.fromEntries(Object.entries(all).filter((entry): entry is [string, string] => Boolean(entry[1])));
    },
  };
}
