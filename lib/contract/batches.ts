/** An array, or a list of packed ids. */
interface Sliceable<Slice> {
  readonly length: number;
  slice(start: number, end: number): Slice;
}

/** Cuts a list into batches of at most `size` items, in order. */
export function inBatches<Batch>(items: Sliceable<Batch>, size: number): Batch[] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, batch) =>
    items.slice(batch * size, (batch + 1) * size),
  );
}

/** Cuts a list into batches, in order. Each ends with the item that brings it to `fullBytes`, or to `mostItems`. */
export function* inBatchesByBytes<Item>(
  items: readonly Item[],
  fullBytes: number,
  bytesOf: (item: Item) => number,
  mostItems: number = Number.POSITIVE_INFINITY,
): Generator<Item[]> {
  for (let start = 0, end = 0; start < items.length; start = end) {
    for (let bytes = 0; end < items.length && bytes < fullBytes && end - start < mostItems; end++)
      bytes += bytesOf(items[end]!);
    yield items.slice(start, end);
  }
}
