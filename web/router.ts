import { useLayoutEffect, useState } from "preact/hooks";

export const TABS = ["timeline", "transcript", "changes"] as const;
export type Tab = (typeof TABS)[number];

export type Route =
  | { readonly view: "board" | "workflow" | "spend" }
  | { readonly view: "issue"; readonly identifier: string; readonly tab: Tab };

export function issueLink(identifier: string, tab: Tab = "timeline"): string {
  return `#/issue?${new URLSearchParams({ id: identifier, ...(tab !== "timeline" && { tab }) })}`;
}

function routeOf(hash: string): Route {
  const [path, query] = hash.split("?");
  const fields = new URLSearchParams(query);
  const identifier = fields.get("id");
  if (path === "#/issue" && identifier) {
    return { view: "issue", identifier, tab: TABS.find((tab) => tab === fields.get("tab")) ?? "timeline" };
  }
  return { view: path === "#/workflow" ? "workflow" : path === "#/spend" ? "spend" : "board" };
}

/** The same object until the reader goes somewhere else. */
export function useRoute(): Route {
  const [route, setRoute] = useState(() => routeOf(location.hash));
  useLayoutEffect(() => {
    const moved = (): void => setRoute(routeOf(location.hash));
    addEventListener("hashchange", moved);
    return () => removeEventListener("hashchange", moved);
  }, []);
  return route;
}
