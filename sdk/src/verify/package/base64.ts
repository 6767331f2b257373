/** Null unless the text is the one padded spelling of so many bytes. */
export function fromBase64(text: string, length: number): Uint8Array | null {
  try {
    const binary = atob(text);
    return binary.length === length && btoa(binary) === text ? Uint8Array.from(binary, (byte) => byte.charCodeAt(0)) : null;
  } catch {
    return null;
  }
}
