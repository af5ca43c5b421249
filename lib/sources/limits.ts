export const MAX_ROWS = 200_000_000;
export const MAX_ROW_BYTES = 1 << 20;

/** How much is read or decompressed at a time. */
export const CHUNK_BYTES = 1 << 18;

/** How many rows, not counting empty ones, are looked at to tell a file's shape. */
export const SAMPLE_ROWS = 50;

/** What one worker reads of an export in S3. With more than `MAX_SHARES` times as much, the shares grow. */
export const SHARE_PARTS = 1000;
export const SHARE_BYTES = 256_000_000;
/** Bounds an execution's history and the record. It cannot pass the number of buckets. */
export const MAX_SHARES = 100;

/** Requests that one reader keeps under way. S3 takes about 100 ms to answer each. */
export const REQUESTS_AT_ONCE = 16;
