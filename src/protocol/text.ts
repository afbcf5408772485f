/** A cut may leave half of a surrogate pair, and providers refuse a request that holds one. */
export function wellFormed(text: string): string {
  return text.replace(/\p{Cs}/gu, "\uFFFD");
}

export function shortened(text: string, maxChars: number): string {
  if (text.length <= maxChars) return wellFormed(text);
  return `${wellFormed(text.slice(0, maxChars))}\n[The rest is left out.]`;
}
