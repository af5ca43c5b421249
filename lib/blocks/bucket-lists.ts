// Compact texts for what a record says about each of the 256 buckets, or about each page of a push.

/** A row is a bucket's number and 8 bytes. */
const ROW_BYTES = 9;

/** Base64 of one bit for each number up to the highest. */
export function encodeNumbers(numbers: readonly number[]): string {
  const bits = Buffer.alloc((Math.max(-1, ...numbers) >> 3) + 1);
  for (const number of numbers) bits[number >> 3]! |= 1 << (number & 7);
  return bits.toString('base64');
}

/** In rising order. */
export function decodeNumbers(encoded: string): number[] {
  const bits = Buffer.from(encoded, 'base64');
  const numbers: number[] = [];
  for (let number = 0; number < bits.length * 8; number++)
    if (bits[number >> 3]! & (1 << (number & 7))) numbers.push(number);
  return numbers;
}

/** Whether `decodeNumbers` would list this one. */
export function hasNumber(encoded: string, number: number): boolean {
  return ((Buffer.from(encoded, 'base64')[number >> 3] ?? 0) & (1 << (number & 7))) !== 0;
}

/** For some of the buckets, a label of 16 hex digits, such as a version's id. */
export type BucketLabels = ReadonlyMap<number, string>;

export function encodeLabels(labels: BucketLabels): string {
  const rows = [...labels].flatMap(([bucket, label]) => [Buffer.of(bucket), Buffer.from(label, 'hex')]);
  return Buffer.concat(rows).toString('base64');
}

export function decodeLabels(encoded = ''): BucketLabels {
  const rows = Buffer.from(encoded, 'base64');
  const labels = new Map<number, string>();
  for (let at = 0; at < rows.length; at += ROW_BYTES)
    labels.set(rows[at]!, rows.toString('hex', at + 1, at + ROW_BYTES));
  return labels;
}
