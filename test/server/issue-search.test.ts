import { expect, test } from "vitest";
import { search, searchTextOf } from "../../src/server/issue-search.ts";

const ISSUES = [
  ["R-1", "Café ÉCLAIR für die Straße", "bug"],
  ["R-2", "Show 100% of rows", "needs design"],
  ["R-3", "Rename user_id in 12 files"],
  ["R-4", `Don’t print "null" for a.*b`],
  ["R-12", "Łódź, İstanbul, ΟΔΟΣ"],
  ["R-120", "バグを直す किताब"],
].map(([identifier, title, ...labels], updatedAt) => ({
  issue: { identifier },
  updatedAt,
  searchText: searchTextOf({ identifier, title, labels }),
}));

test.each([
  ["eclair CAFE", ["R-1"]],
  ["cafe\u0301 strasse", ["R-1"]],
  ["bug für", ["R-1"]],
  ["  Design ", ["R-2"]],
  ["bug design", []],
  ["%", ["R-2"]],
  ["_", ["R-3"]],
  ["r_ws", []],
  ["don't", ["R-4"]],
  ['"', ["R-4"]],
  [".*", ["R-4"]],
  ["\\", []],
  ["lodz istanbul οδοσ", ["R-12"]],
  ["バグ", ["R-120"]],
  ["ハク", []],
  ["कतब", []],
  ["12", ["R-12", "R-120", "R-3"]],
  ["#12", ["R-12", "R-120"]],
  ["r-1", ["R-1", "R-120", "R-12"]],
  ["", ["R-120", "R-12", "R-4", "R-3", "R-2", "R-1"]],
])("%j finds %j", (query, found) => {
  expect(search(ISSUES, query).map(({ issue }) => issue.identifier)).toEqual(found);
});
