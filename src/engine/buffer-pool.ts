// Fresh megabytes cost page faults and full garbage collections, so a load reuses its buffers.

/**
 * A pool's buffer, which goes back once each of its users has released it. One that is never released is ordinary
 * garbage, so whoever cannot be sure that nothing refers to the bytes any more just keeps it.
 */
export class Lease {
  private users = 1;

  constructor(
    readonly bytes: Buffer,
    private readonly free: Buffer[],
  ) {}

  retain(): this {
    this.users++;
    return this;
  }

  release(): void {
    if (--this.users === 0) this.free.push(this.bytes);
  }
}

/** Buffers of one size. It holds no more than were in use at one time. */
export class BufferPool {
  private readonly free: Buffer[] = [];

  constructor(
    private readonly size: number,
    private readonly allocate = (size: number): Buffer => Buffer.allocUnsafeSlow(size),
  ) {}

  /** A buffer of at least `length` bytes, with any content. One past the pool's own size is a plain one, used once. */
  lease(length = this.size): Lease {
    if (length > this.size) return new Lease(Buffer.allocUnsafeSlow(length), []);
    return new Lease(this.free.pop() ?? this.allocate(this.size), this.free);
  }
}
