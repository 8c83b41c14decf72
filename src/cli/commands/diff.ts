import { localHost, workspaceConfigOf } from "../../machine/host.ts";
import { RostrumError } from "../../model/error.ts";
import { deliveredCommitOf, diffOf } from "../../workspace/diff.ts";
import { withContext } from "../context.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { print, printJson, tell } from "../terminal.ts";

const LONGEST_DIFF_BYTES = 64 * 1024 * 1024;

export function diff(identifier: string | undefined, options: Options): Promise<ExitCode> {
  return withContext(options, async (context) => {
    const { workflow } = await context.openWorkflow();
    const issue = await context.issue(identifier);
    const record = context.store.journal.recordOrNew(issue);
    const { workspace } = record;
    if (!workspace) throw new RostrumError("no_diff", `${issue.identifier} has not been worked on yet`);
    const found = await diffOf(
      workspaceConfigOf(workflow, localHost(context.store.id, process.env)),
      workspace,
      LONGEST_DIFF_BYTES,
      deliveredCommitOf(record),
    );
    if (found === null) {
      const why = workspace.branch
        ? `the branch ${workspace.branch} is gone`
        : `there is no git history in ${workspace.path} to compare with`;
      throw new RostrumError("no_diff", why);
    }
    const { base, text } = found;
    if (options.json) printJson({ issue: issue.identifier, branch: workspace.branch, base, diff: text });
    else if (text === "") tell(`${issue.identifier} has changed nothing.`);
    else print(text);
    return EXIT.ok;
  });
}
