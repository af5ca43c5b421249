import type { SchemaElement } from 'hyparquet';
import { idProblem } from '../../blocks/id.js';
import { excerpt } from '../../contract/errors.js';
import { quoting } from '../../contract/wording.js';
import type { Rows } from '../rows.js';
import { named } from './columns.js';

/** Takes one value of a column as it is stored, before any conversion that could round it. */
export type AddValue = (value: unknown) => void;

/** How the values of a column become ids. Refuses a type that cannot hold one exactly. */
export function valueAdder(element: SchemaElement, rows: Rows): AddValue {
  const { type, logical_type: logical } = element;
  const kind = logical?.type ?? element.converted_type;
  const isBytes = type === 'BYTE_ARRAY' || type === 'FIXED_LEN_BYTE_ARRAY';
  const bits = type === 'INT32' ? 32 : type === 'INT64' ? 64 : undefined;
  const unit = 10n ** BigInt((logical?.type === 'DECIMAL' ? logical.scale : element.scale) ?? 0);

  if (kind === 'NULL') return () => rows.addEmpty();
  if (isBytes && kind === 'UUID') return (value) => rows.addText(uuid(value));
  if (isBytes && kind === undefined) {
    // Bytes of no declared kind are text or binary UUIDs, and the first value tells which.
    let areUuids: boolean | undefined;
    return (value) => {
      const bytes = value as Uint8Array;
      if (bytes.length === 0) return rows.addEmpty();
      areUuids ??= bytes.length === 16 && Boolean(idProblem(bytes, 0, 16));
      if (!areUuids) return rows.addBytes(bytes);
      if (bytes.length === 16) return rows.addText(uuid(bytes));
      throw rows.invalid('the id is binary, and not a UUID. Export ids as strings.');
    };
  }
  // Snowflake's, Redshift's and Oracle's whole numbers are decimals, in two's complement.
  if (kind === 'DECIMAL') {
    return (value) => {
      const digits = isBytes && hex(value);
      const scaled =
        digits === false ? BigInt(value as bigint) : BigInt.asIntN(digits.length * 4, BigInt(`0x0${digits}`));
      if (scaled % unit === 0n) return rows.addText(String(scaled / unit));
      throw rows.invalid(
        'the id is a decimal with a fraction. Export ids as strings or integers, or pass --column.',
      );
    };
  }
  if (isBytes && holdsText(element)) return (value) => rows.addBytes(value as Uint8Array);
  if (bits && (logical?.type === 'INTEGER' ? !logical.isSigned : kind?.startsWith('UINT'))) {
    return (value) => rows.addText(String(BigInt.asUintN(bits, BigInt(value as bigint))));
  }
  if (bits && (kind ?? 'INT').startsWith('INT')) return (value) => rows.addText(String(value));
  // pandas turns a column of integers into doubles as soon as one is missing.
  if (type === 'DOUBLE') {
    return (value) => {
      if (Number.isNaN(value)) return rows.addEmpty();
      if (Number.isSafeInteger(value)) return rows.addText(String(value));
      throw rows.invalid(
        quoting`the id ${excerpt(String(value))} is a floating-point number, so it may have been rounded. Export ids as strings.`,
      );
    };
  }
  throw rows.invalid(
    quoting`the column ${named(element.name)} holds ${kind ?? type ?? 'nested'} values, which cannot be ids. Export it as strings or integers, or pass --column.`,
  );
}

/** Whether a column says that its bytes are text. */
export function holdsText({ logical_type: logical, converted_type: converted }: SchemaElement): boolean {
  return /^(STRING|UTF8|ENUM)$/.test(logical?.type ?? converted ?? '');
}

function uuid(value: unknown): string {
  return hex(value).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

function hex(value: unknown): string {
  const bytes = value as Uint8Array;
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('hex');
}
