import { isError, withShortLine } from "../../model/problem.ts";
import { workflowPath } from "../../workflow/files.ts";
import { EXIT, type ExitCode, loadFrom, type Options } from "../options.ts";
import { plural, print, printJson, printProblems, shortPath } from "../terminal.ts";

export function check(options: Options & { readonly strict?: boolean }): ExitCode {
  const { problems } = loadFrom(options);
  const errors = problems.filter(isError).length;
  const ok = options.strict ? problems.length === 0 : errors === 0;
  if (options.json) printJson({ ok, problems: problems.map(withShortLine) });
  else {
    printProblems(process.stdout, problems);
    const found =
      problems.length === 0 ? "ok" : `${plural(errors, "error")}, ${plural(problems.length - errors, "warning")}`;
    print(`${shortPath(workflowPath(options.file))}: ${found}`);
  }
  return ok ? EXIT.ok : EXIT.usage;
}
