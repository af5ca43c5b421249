/**
 * Maps a few items at a time, and keeps their order. A failure does not interrupt the work on other items, and is
 * thrown only once that has ended.
 */
export async function mapAtOnce<Item, Mapped>(
  items: readonly Item[],
  atOnce: number,
  map: (item: Item) => Promise<Mapped>,
): Promise<Mapped[]> {
  const mapped: Mapped[] = [];
  const queue = items.entries();
  const workers = Array.from({ length: atOnce }, async () => {
    for (const [index, item] of queue) mapped[index] = await map(item);
  });
  await Promise.allSettled(workers);
  await Promise.all(workers);
  return mapped;
}
