import { Counter, Gauge, Registry } from 'prom-client';

export const NAMESPACE = 'cohort_sync_';

/** A metric that is worked out afresh at each scrape. A name that ends in `_total` makes it a counter. */
export interface Family<Subject> {
  readonly name: string;
  readonly help: string;
  /** One more label. `value` is asked once for each of its values. */
  readonly by?: { readonly label: string; readonly values: readonly string[] };
  /** Undefined or NaN leaves the series out. */
  readonly value: (subject: Subject, labelValue: string) => number | boolean | undefined;
}

/** The families' series for each subject, which `label` tells apart by its key in the map. */
export function registryOf<Subject>(
  families: readonly Family<Subject>[],
  label: string,
  subjects: ReadonlyMap<string, Subject>,
): Registry {
  const registry = new Registry();
  for (const { name, help, by, value } of families) {
    const labelNames = by ? [label, by.label] : [label];
    const options = { name: NAMESPACE + name, help, labelNames, registers: [registry] };
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    for (const [key, subject] of subjects) {
      for (const labelValue of by?.values ?? ['']) {
        const figure = Number(value(subject, labelValue));
        if (Number.isFinite(figure))
          metric.inc({ [label]: key, ...(by && { [by.label]: labelValue }) }, figure);
      }
    }
  }
  return registry;
}
