/** An extended result code holds its primary code in its lowest byte. */
export function hasErrorCode(error: unknown, primaryCode: number): boolean {
  const { errcode = 0 } = error as { errcode?: number };
  return (errcode & 0xff) === primaryCode;
}
