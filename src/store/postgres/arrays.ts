/** Arrays in PostgreSQL's binary format. As text, each would be escaped here and parsed there. */

interface Values {
  bool: boolean;
  bytea: Uint8Array | string;
  int8: number;
  text: string;
  float8: number;
}

export type ColumnType = keyof Values;
export type ValueOf<Type extends ColumnType> = Values[Type] | null;

const TYPE_IDS = { bool: 16, bytea: 17, int8: 20, text: 25, float8: 701 };
const HEADER_BYTES = 20;
const NULL_LENGTH = -1;

export function encodeArray(type: ColumnType, values: ValueOf<ColumnType>[]): Buffer {
  let size = HEADER_BYTES;
  for (const value of values) size += 4 + sizeOf(value);
  const buffer = Buffer.allocUnsafe(size);

  // Dimensions, whether it has nulls, the elements' type, their count, and the first index.
  const header = [1, Number(values.includes(null)), TYPE_IDS[type], values.length, 1];
  header.forEach((field, index) => buffer.writeInt32BE(field, 4 * index));

  let offset = HEADER_BYTES;
  for (const value of values) {
    const start = offset + 4;
    const end = value === null ? start : write(buffer, start, type, value);
    buffer.writeInt32BE(value === null ? NULL_LENGTH : end - start, offset);
    offset = end;
  }
  return buffer;
}

function sizeOf(value: ValueOf<ColumnType>): number {
  if (value === null) return 0;
  if (typeof value === "number") return 8;
  return typeof value === "boolean" ? 1 : Buffer.byteLength(value);
}

/** Returns the offset after the value. */
function write(buffer: Buffer, at: number, type: ColumnType, value: Values[ColumnType]): number {
  if (typeof value === "string") return at + buffer.write(value, at);
  if (typeof value === "boolean") return buffer.writeUInt8(Number(value), at);
  if (typeof value !== "number") {
    buffer.set(value, at);
    return at + value.length;
  }
  if (type === "float8") return buffer.writeDoubleBE(value, at);
  buffer.writeInt32BE(Math.floor(value / 2 ** 32), at);
  return buffer.writeUInt32BE(value >>> 0, at + 4);
}
