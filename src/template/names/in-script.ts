import type { Shape } from "../shape.ts";
import { checkScript } from "../shell.ts";
import { namesInPrompt } from "./in-prompt.ts";
import { fieldNames, type Name } from "./names.ts";

/** The names that can start at `offset` in a script. Only a placeholder has any. */
export function namesInScript(text: string, offset: number, scope: Shape): Name[] {
  const start = text.slice(0, offset).lastIndexOf("{{");
  if (start === -1) return [];
  const written = text.slice(start, offset);
  // A placeholder is a path, and then only filters. Other braces are another program's.
  if (!/^\{\{-?\s*(?:[\p{L}_][^\s|{}]*(?:\s*\|[^{}]*)?)?$/u.test(written)) return [];
  return namesInPrompt(written, written.length, scope);
}

/** Those of `names` that `check` would not refuse as unsafe in the placeholder at `offset`. */
export function safeInScript(names: readonly Name[], text: string, offset: number, scope: Shape): Name[] {
  const start = text.slice(0, offset).lastIndexOf("{{");
  const [rest = ""] = /^[^{}\n]*\}\}|^[\p{L}\p{N}_.-]*/u.exec(text.slice(offset)) ?? [];
  const isRefused = (written: string): boolean =>
    checkScript(`${text.slice(0, offset)}${written} }}${text.slice(offset + rest.length)}`, scope).some(
      (problem) => problem.code === "unsafe_placeholder" && problem.offset === start,
    );
  // `issue` may be refused where `issue.number` is not.
  const isUsable = (written: string, shape: Shape | undefined): boolean =>
    !isRefused(written) ||
    (shape !== undefined && fieldNames({ shape }).some((field) => isUsable(`${written}.${field.name}`, field.shape)));
  return names.filter(({ name, kind, shape }) => kind === "filter" || isUsable(name, shape));
}
