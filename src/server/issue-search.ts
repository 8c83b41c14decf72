// Finds issues by words of their titles, labels and identifiers. No character has a special meaning.
import type { Issue } from "../model/issue.ts";

interface Searchable {
  readonly issue: Pick<Issue, "identifier">;
  readonly searchText: string;
  readonly updatedAt: number | null;
}

/** Letters that Unicode does not split into a plain letter and a mark, and the quotes that keyboards put in. */
const PLAIN: Readonly<Record<string, string>> = {
  ß: "ss",
  æ: "ae",
  œ: "oe",
  ø: "o",
  ł: "l",
  đ: "d",
  ı: "i",
  ς: "σ",
  "‘": "'",
  "’": "'",
  "“": '"',
  "”": '"',
};

/** Without case and accents. Other marks stay, since in many scripts they are vowels. */
function fold(text: string): string {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{Script=Inherited}/gu, (mark) => (/\p{Script_Extensions=Kana}/u.test(mark) ? mark : ""))
    .replace(/\P{ASCII}/gu, (letter) => PLAIN[letter] ?? letter);
}

function numberIn(identifier: string): string | undefined {
  return /(?<!\d)\d+$/.exec(identifier)?.[0];
}

export function searchTextOf({ identifier, title, labels }: Pick<Issue, "identifier" | "title" | "labels">): string {
  const number = numberIn(identifier);
  return fold([identifier, ...(number ? [`#${number}`] : []), title, ...labels].join("\n"));
}

/** Those that have every word of `query`: first any that it names, then the most recently changed. */
export function search<T extends Searchable>(issues: readonly T[], query: string): T[] {
  const words = [...new Set(fold(query).split(/\s+/))];
  const name = query.trim().toLowerCase();
  const number = /^#?(\d+)$/.exec(name)?.[1];
  const isNamed = ({ issue: { identifier } }: T): boolean =>
    identifier.toLowerCase() === name || (number !== undefined && numberIn(identifier) === number);
  const found = issues.filter(({ searchText }) => words.every((word) => searchText.includes(word))).sort(latestFirst);
  const named = new Set(found.filter(isNamed));
  return [...named, ...found.filter((issue) => !named.has(issue))];
}

export function latestFirst(a: Pick<Searchable, "updatedAt">, b: Pick<Searchable, "updatedAt">): number {
  return (b.updatedAt ?? 0) - (a.updatedAt ?? 0);
}
