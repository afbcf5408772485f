/** Names are stored as JSON strings, because a database may damage a NUL or a lone surrogate. */
export function quote(text: string): string {
  return JSON.stringify(text);
}

export function unquote(stored: string): string {
  return JSON.parse(stored) as string;
}
