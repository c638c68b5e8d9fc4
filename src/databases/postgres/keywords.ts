// libpq's connection keywords, gathered as libpq gathers them: from the URL, then a service file, then the PG* variables.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { UsageError } from '../../errors';

interface Rule {
  readonly variable?: string;
  /** The only values that lobport can honour, as a list or as a pattern with its description. */
  readonly takes?: readonly string[] | { readonly pattern: RegExp; readonly description: string };
}

const INTEGER = { pattern: /^\s*[+-]?\d+\s*$/, description: 'a whole number' };
const TLS_VERSIONS = ['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'];

/** Every keyword of PostgreSQL 18's libpq. One that takes an empty list is refused whatever its value. */
const RULES = {
  service: { variable: 'PGSERVICE' },
  host: { variable: 'PGHOST' },
  hostaddr: { variable: 'PGHOSTADDR' },
  port: { variable: 'PGPORT' },
  dbname: { variable: 'PGDATABASE' },
  user: { variable: 'PGUSER' },
  password: { variable: 'PGPASSWORD' },
  passfile: { variable: 'PGPASSFILE' },
  require_auth: { variable: 'PGREQUIREAUTH' },
  channel_binding: { variable: 'PGCHANNELBINDING', takes: ['disable', 'prefer', 'require'] },
  target_session_attrs: {
    variable: 'PGTARGETSESSIONATTRS',
    takes: ['any', 'read-write', 'read-only', 'primary', 'standby', 'prefer-standby'],
  },
  load_balance_hosts: { variable: 'PGLOADBALANCEHOSTS', takes: ['disable', 'random'] },
  connect_timeout: { variable: 'PGCONNECT_TIMEOUT', takes: INTEGER },
  client_encoding: {
    variable: 'PGCLIENTENCODING',
    takes: { pattern: /^(utf-?8|unicode|auto)$/i, description: 'UTF8' },
  },
  options: { variable: 'PGOPTIONS' },
  application_name: { variable: 'PGAPPNAME' },
  fallback_application_name: {},
  keepalives: { takes: INTEGER },
  keepalives_idle: { takes: INTEGER },
  keepalives_interval: { takes: ['0'] },
  keepalives_count: { takes: ['0'] },
  tcp_user_timeout: { takes: ['0'] },
  sslmode: { variable: 'PGSSLMODE', takes: ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'] },
  sslnegotiation: { variable: 'PGSSLNEGOTIATION', takes: ['postgres', 'direct'] },
  sslrootcert: { variable: 'PGSSLROOTCERT' },
  sslcert: { variable: 'PGSSLCERT' },
  sslkey: { variable: 'PGSSLKEY' },
  sslpassword: {},
  sslcertmode: { variable: 'PGSSLCERTMODE', takes: ['disable', 'allow'] },
  sslcrl: { variable: 'PGSSLCRL' },
  sslcrldir: { variable: 'PGSSLCRLDIR' },
  sslsni: { variable: 'PGSSLSNI', takes: ['1'] },
  sslcompression: { variable: 'PGSSLCOMPRESSION', takes: ['0'] },
  sslkeylogfile: { takes: [] },
  ssl_min_protocol_version: { variable: 'PGSSLMINPROTOCOLVERSION', takes: TLS_VERSIONS },
  ssl_max_protocol_version: { variable: 'PGSSLMAXPROTOCOLVERSION', takes: TLS_VERSIONS },
  min_protocol_version: { variable: 'PGMINPROTOCOLVERSION', takes: ['3.0'] },
  max_protocol_version: { variable: 'PGMAXPROTOCOLVERSION', takes: ['3.0', '3.2', 'latest'] },
  replication: { takes: ['0', 'false', 'off', 'no'] },
  requirepeer: { variable: 'PGREQUIREPEER', takes: [] },
  gssencmode: { variable: 'PGGSSENCMODE', takes: ['disable', 'prefer'] },
  // These two matter only to a GSSAPI login, and a server that asks for one is refused.
  krbsrvname: { variable: 'PGKRBSRVNAME' },
  gsslib: { variable: 'PGGSSLIB' },
  gssdelegation: { variable: 'PGGSSDELEGATION', takes: ['0'] },
  scram_client_key: { takes: [] },
  scram_server_key: { takes: [] },
  oauth_issuer: { takes: [] },
  oauth_client_id: { takes: [] },
  oauth_client_secret: { takes: [] },
  oauth_scope: { takes: [] },
  // This one is lobport's own.
  pool_mode: { takes: ['session', 'transaction'] },
} satisfies Record<string, Rule>;

export type Keyword = keyof typeof RULES;
export type Keywords = Readonly<Partial<Record<Keyword, string>>>;

/** Where Debian's libpq looks for the machine's service file. */
const SYSTEM_FOLDER = '/etc/postgresql-common';

export function invalidSetting(message: string, remedy: string): UsageError {
  return new UsageError({ code: 'INVALID_URL', message, remedy });
}

function invalidUrl(what: string): UsageError {
  const remedy =
    'Write postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, with symbols in the password %-encoded.';
  return invalidSetting(`The PostgreSQL URL ${what}.`, remedy);
}

/** Throws for a keyword that is unknown, or whose value lobport cannot honour. No message repeats a value. */
export function gatherKeywords(url: string): Keywords {
  const inUrl = keywordsInUrl(url);
  const service = inUrl.service || process.env.PGSERVICE;
  const inService = service ? keywordsOfService(service) : {};
  const gathered: Partial<Record<Keyword, string>> = {};
  for (const [keyword, { variable, takes }] of Object.entries(RULES) as [Keyword, Rule][]) {
    const sources = [
      { value: inUrl[keyword], origin: `${keyword} in the URL` },
      { value: inService[keyword], origin: `${keyword} in the service "${service}"` },
      { value: variable && process.env[variable], origin: `the variable ${variable}` },
    ];
    const { value, origin } = sources.find((source) => source.value) ?? {};
    if (!value) continue;
    gathered[keyword] = value;
    if (!takes || ('pattern' in takes ? takes.pattern.test(value) : takes.includes(value))) continue;
    const allowed = 'pattern' in takes ? takes.description : takes.join(' or ');
    const remedy = allowed ? `Remove it, or set it to ${allowed}.` : 'Remove it.';
    throw invalidSetting(`lobport cannot connect to PostgreSQL as ${origin} asks.`, remedy);
  }
  if (process.env.PGREQUIRESSL?.startsWith('1')) gathered.sslmode ??= 'require';
  return gathered;
}

function keywordsInUrl(url: string): Keywords {
  // Unlike a web URL, this one may name a user and no host, or several hosts.
  const parts = /^\w+:\/\/(?:([^:/?]*)(?::([^/?]*))?@)?([^/?@]*)(?:\/([^?@]*))?(?:\?(.*))?$/.exec(url);
  if (!parts) throw invalidUrl('is malformed');
  const [, user = '', password = '', authority, dbname = '', query = ''] = parts;
  const servers = authority.split(',').map((server) => {
    const [whole, ipv6, host, port = ''] = /^(?:\[([^\]]*)\]|([^:]*))(?::(\d*))?$/.exec(server) ?? [];
    if (whole === undefined) throw invalidUrl('is malformed');
    return { host: ipv6 ?? host, port };
  });
  const keywords: Record<string, string> = {
    user: decode(user),
    password: decode(password),
    host: decode(servers.map(({ host }) => host).join(',')),
    port: servers.map(({ port }) => port).join(','),
    dbname: decode(dbname),
  };
  for (const [name, value] of new URLSearchParams(query.replaceAll('+', '%2B'))) {
    // libpq reads two older spellings as sslmode.
    if (name === 'ssl' && value === 'true') keywords.sslmode = 'require';
    else if (name === 'requiressl') keywords.sslmode = value.startsWith('1') ? 'require' : 'prefer';
    else if (Object.hasOwn(RULES, name)) keywords[name] = value;
    else throw invalidUrl("has a parameter that is not one of libpq's");
  }
  return keywords;
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw invalidUrl('has a % that starts no escape');
  }
}

/** The first file that has the service gives all of its keywords. */
function keywordsOfService(service: string): Keywords {
  const { PGSERVICEFILE: named, PGSYSCONFDIR: folder } = process.env;
  if (named && !existsSync(named)) {
    throw invalidSetting(`There is no service file ${named}.`, 'Correct or remove the variable PGSERVICEFILE.');
  }
  const files = [named || join(homedir(), '.pg_service.conf'), join(folder || SYSTEM_FOLDER, 'pg_service.conf')];
  for (const file of files.filter((path) => existsSync(path))) {
    const lines = readFileSync(file, 'utf8')
      .split('\n')
      .map((line) => line.trim());
    const heading = lines.findIndex((line) => line.startsWith(`[${service}]`));
    if (heading < 0) continue;
    const keywords: Record<string, string> = {};
    for (let at = heading + 1; at < lines.length && !lines[at].startsWith('['); at++) {
      if (lines[at] === '' || lines[at].startsWith('#')) continue;
      const [, name = '', value] = /^([^=]*)=(.*)/.exec(lines[at]) ?? [];
      if (!Object.hasOwn(RULES, name) || name === 'service') {
        const remedy = "Write one of libpq's keywords, then = and its value, with no spaces.";
        throw invalidSetting(`Line ${at + 1} of ${file} is not a setting of a service.`, remedy);
      }
      keywords[name] ??= value;
    }
    return keywords;
  }
  const remedy = 'Define it there, or remove `service` from the URL and PGSERVICE from the environment.';
  throw invalidSetting(`The service "${service}" is not defined in ${files.join(' or ')}.`, remedy);
}
