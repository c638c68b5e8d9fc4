import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import type { startCluster } from './cluster';

export type Cluster = NonNullable<Awaited<ReturnType<typeof startCluster>>>;

/** Makes STEM.key and STEM.crt, a certificate for 127.0.0.1. It is self-signed unless the stem of an `issuer` is given. */
export function certify(stem: string, issuer?: string) {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${path.basename(stem)} -addext subjectAltName=IP:127.0.0.1`;
  const signing = issuer ? ['-CA', `${issuer}.crt`, '-CAkey', `${issuer}.key`] : [];
  execFileSync('openssl', [...request.split(' '), ...signing, '-keyout', `${stem}.key`, '-out', `${stem}.crt`], {
    stdio: 'pipe',
  });
}

/** Restarts a cluster with TLS, by the certificate at `stem`, and with these lines for its pg_hba.conf. */
export function secure(cluster: Cluster, stem: string, rules: readonly string[]) {
  for (const ending of ['key', 'crt']) {
    const copy = path.join(cluster.data, `server.${ending}`);
    fs.copyFileSync(`${stem}.${ending}`, copy);
    if ('uid' in cluster.user) fs.chownSync(copy, cluster.user.uid!, cluster.user.gid!);
  }
  fs.appendFileSync(path.join(cluster.data, 'postgresql.conf'), 'ssl = on\n');
  fs.writeFileSync(path.join(cluster.data, 'pg_hba.conf'), `${rules.join('\n')}\n`);
  cluster.restart();
}
