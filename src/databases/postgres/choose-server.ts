// Which of an address's servers a connection goes to.
import type { Address, Server } from './address';
import { UnsuitableServer } from './errors';

export interface ServerRole {
  readonly isStandby: boolean;
  readonly isReadOnly: boolean;
}

/** By `target_session_attrs`. */
const SUITS: Readonly<Record<string, (role: ServerRole) => boolean>> = {
  any: () => true,
  'read-write': ({ isReadOnly }) => !isReadOnly,
  'read-only': ({ isReadOnly }) => isReadOnly,
  primary: ({ isStandby }) => !isStandby,
  standby: ({ isStandby }) => isStandby,
};

export interface Candidate {
  readonly server: Server;
  /** Throws if the server is not of the kind that is wanted. */
  require(role: ServerRole): void;
  /** Has later connections try this server first. A step's connections share a snapshot and locks, so they must agree. */
  prefer(): void;
}

/** The place in its list of the server that was last chosen, for each address and kind of server. */
const chosen = new Map<string, number>();

/** The servers to try, in order. */
export function candidatesFor(address: Address): Candidate[] {
  const { target_session_attrs: wanted = 'any', load_balance_hosts: balancing } = address.keywords();
  const key = `${wanted} ${address.label}`;
  const ranked = address.servers
    .map((server, at) => ({
      server,
      at,
      rank: at === chosen.get(key) ? -1 : balancing === 'random' ? Math.random() : at,
    }))
    .sort((a, b) => a.rank - b.rank);
  return (wanted === 'prefer-standby' ? ['standby', 'any'] : [wanted]).flatMap((kind) =>
    ranked.map(({ server, at }) => ({
      server,
      require(role: ServerRole): void {
        if (!SUITS[kind](role)) throw new UnsuitableServer(`the server is not ${kind}, as target_session_attrs asks`);
      },
      prefer: () => void chosen.set(key, at),
    })),
  );
}
