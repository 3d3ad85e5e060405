// Finds the words of the table that hold a text, in any letter case. They are searched as a few
// long strings, which is several times as fast as asking each.

const wordsPerRun = 32_768;
const termsKept = 8;

export class WordSearch {
  #runs = [];
  #count = 0;
  #found = new Map();

  add(words) {
    for (let first = 0; first < words.length; first += wordsPerRun) {
      const lower = words.slice(first, first + wordsPerRun).map((word) => word.toLowerCase());
      const ends = new Uint32Array(lower.length);
      for (let i = 0, end = 1; i < lower.length; i++) ends[i] = end += lower[i].length + 2;
      // One join, since a sum of strings would be copied only by the first search.
      this.#runs.push({ first: this.#count, ends, text: ["", ...lower, ""].join("\n\n") });
      this.#count += lower.length;
    }
    this.#found.clear();
  }

  // Returns a 1 for each word that holds term, which is in lower case and not empty. A line feed
  // in it stands for the word's start or end.
  holding(term) {
    const marks = this.#found.get(term) ?? this.#search(term);
    this.#found.delete(term);
    this.#found.set(term, marks);
    if (this.#found.size > termsKept) this.#found.delete(this.#found.keys().next().value);
    return marks;
  }

  #search(term) {
    const marks = new Uint8Array(this.#count);
    for (const { first, ends, text } of this.#runs) {
      for (let word = 0, at = text.indexOf(term); at >= 0; at = text.indexOf(term, ends[word])) {
        while (ends[word] <= at) word++;
        marks[first + word] = 1;
      }
    }
    return marks;
  }
}
