/** Null unless the text is the one padded spelling of its bytes, and has so many if a length is given. */
export function fromBase64(text: string, length?: number): Uint8Array | null {
  try {
    const binary = atob(text);
    return binary.length === (length ?? binary.length) && btoa(binary) === text ? Uint8Array.from(binary, (byte) => byte.charCodeAt(0)) : null;
  } catch {
    return null;
  }
}
