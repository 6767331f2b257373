/** `*` is any run of characters and `?` any one. A regular expression could take exponential time. */
export function globMatches(glob: string, text: string): boolean {
  const pattern = [...glob];
  const characters = [...text];
  let place = 0;
  let index = 0;
  let star: { place: number; index: number } | null = null;
  while (index < characters.length) {
    if (pattern[place] === "*") {
      place += 1;
      star = { place, index };
    } else if (pattern[place] === "?" || pattern[place] === characters[index]) {
      place += 1;
      index += 1;
    } else if (star !== null) {
      star.index += 1;
      ({ place, index } = star);
    } else {
      return false;
    }
  }
  return pattern.slice(place).every((character) => character === "*");
}
