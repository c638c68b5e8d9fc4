// libpq's TLS keywords as Node's options. `pg` alone gives `sslmode` other meanings.
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { isIP } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ConnectionOptions, SecureVersion } from 'node:tls';
import { invalidSetting, type Keywords } from './keywords';

/** With these TLS options, or without TLS. */
export type Transport = ConnectionOptions | false;

/** Throws where another keyword needs a stronger mode than the one that is given. */
export function sslModeOf({ sslmode, sslrootcert, sslnegotiation }: Keywords): string {
  const mode = sslmode ?? (sslrootcert === 'system' ? 'verify-full' : 'prefer');
  if (sslrootcert === 'system' && mode !== 'verify-full') {
    const message = `sslrootcert=system proves nothing under sslmode=${mode}, since a public authority signs for anyone.`;
    throw invalidSetting(message, 'Use sslmode=verify-full.');
  }
  if (sslnegotiation === 'direct' && ['disable', 'allow', 'prefer'].includes(mode)) {
    throw invalidSetting(`sslnegotiation=direct cannot be used with sslmode=${mode}.`, 'Use sslmode=require.');
  }
  return mode;
}

/** The ways to reach a host, in the order in which to try them. `host` is the name that its certificate must have. */
export function transportsTo(host: string, mode: string, keywords: Keywords): Transport[] {
  if (mode === 'disable') return [false];
  const ca = keywords.sslrootcert === 'system' ? undefined : readTlsFile(keywords.sslrootcert, 'root.crt');
  // Any public authority would sign for anyone, so without a root of the user's the name must be checked too.
  const checksName = mode === 'verify-full' || (mode === 'verify-ca' && !ca);
  const tls: ConnectionOptions = {
    host,
    servername: isIP(host) ? undefined : host,
    ca,
    crl: revocationLists(keywords),
    rejectUnauthorized: checksName || ca !== undefined,
    minVersion: keywords.ssl_min_protocol_version as SecureVersion | undefined,
    maxVersion: keywords.ssl_max_protocol_version as SecureVersion | undefined,
    ...(!checksName && { checkServerIdentity: () => undefined }),
    ...(keywords.sslcertmode !== 'disable' && {
      cert: readTlsFile(keywords.sslcert, 'postgresql.crt'),
      key: readTlsFile(keywords.sslkey, 'postgresql.key'),
      passphrase: keywords.sslpassword,
    }),
  };
  return mode === 'allow' ? [false, tls] : mode === 'prefer' ? [tls, false] : [tls];
}

/** The file that the user names must exist. The usual one, in ~/.postgresql, need not. */
function readTlsFile(named: string | undefined, usualName: string): Buffer | undefined {
  const path = named ?? join(homedir(), '.postgresql', usualName);
  return named || existsSync(path) ? readFileSync(path) : undefined;
}

function revocationLists({ sslcrl, sslcrldir }: Keywords): Buffer[] {
  const inFile = sslcrl || !sslcrldir ? readTlsFile(sslcrl, 'root.crl') : undefined;
  // `openssl rehash` gives the lists in a folder names such as 9d66eef0.r0.
  const inFolder = sslcrldir
    ? readdirSync(sslcrldir).flatMap((name) => (/\.r\d+$/.test(name) ? readFileSync(join(sslcrldir, name)) : []))
    : [];
  return inFile ? [inFile, ...inFolder] : inFolder;
}
