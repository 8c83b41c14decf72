import type { JSX } from "preact";
import type { CreatedIssue } from "../../src/server/api/issue.ts";
import { request } from "../api.ts";
import { FormDialog } from "../components/form-dialog.tsx";
import { issueLink } from "../router.ts";

async function create(field: (name: string) => string): Promise<void> {
  const { issue } = await request<CreatedIssue>("/api/issues", {
    title: field("title"),
    body: field("body"),
    labels: field("labels").split(","),
    priority: Number(field("priority")) || undefined,
  });
  location.hash = issueLink(issue.identifier);
}

export function NewIssue({ onClose }: { onClose(): void }): JSX.Element {
  return (
    <FormDialog title="New issue" submit="Create issue" busy="Creating…" onSubmit={create} onClose={onClose}>
      <label>
        Title
        <input name="title" required autocomplete="off" placeholder="What should change?" />
      </label>
      <label>
        Description
        <textarea name="body" rows={7} placeholder="What the agent needs to know, and how to tell that it is done" />
      </label>
      <div class="fields">
        <label>
          Labels
          <input name="labels" autocomplete="off" placeholder="bug, api" />
        </label>
        <label>
          Priority
          <select name="priority">
            {["None", "Urgent", "High", "Medium", "Low"].map((name, rank) => (
              <option key={name} value={rank}>
                {name}
              </option>
            ))}
          </select>
        </label>
      </div>
    </FormDialog>
  );
}
