import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import type { CanceledCreation, CreatedIssue, IssueView } from "../../src/server/api/issue.ts";
import { request } from "../api.ts";
import { type Fields, FormDialog } from "../components/form-dialog.tsx";
import { randomName } from "../format.ts";
import { issueLink } from "../router.ts";

const KEY_NAME = "rostrum-creation-key";
const PRIORITIES = ["None", "Urgent", "High", "Medium", "Low"];

/** The same until its issue is known to exist, also across a reload, so that sending again makes no second issue. */
function creationKey(): string {
  const key = sessionStorage.getItem(KEY_NAME) ?? randomName();
  sessionStorage.setItem(KEY_NAME, key);
  return key;
}

export function NewIssue({ onClose }: { onClose(): void }): JSX.Element {
  /** The name of the request that is under way, unless a person has canceled it. */
  const sending = useRef<string>(null);

  async function create(fields: Fields): Promise<void> {
    const attempt = randomName();
    sending.current = attempt;
    const body = { ...issueBodyOf(fields), key: creationKey(), attempt };
    const { issue, differs } = await request<CreatedIssue>("/api/issues", body);
    if (sending.current !== attempt) return;
    sessionStorage.removeItem(KEY_NAME);
    if (differs) {
      const choice = "edit that issue, or send this form again to create another";
      throw new Error(`this form has already created ${issue.identifier}, with other words; ${choice}`);
    }
    location.hash = issueLink(issue.identifier);
  }

  async function cancel(): Promise<string> {
    const attempt = sending.current;
    sending.current = null;
    const { canceled, issue } = await request<CanceledCreation>(`/api/creations/${creationKey()}/cancel`, { attempt });
    if (issue === null) return "canceled: no issue was created";
    if (canceled) return `${issue.identifier} was canceled before any work began; sending again takes it up anew`;
    throw new Error(`too late: ${issue.identifier} has been created, and may be running; its page can cancel it`);
  }

  return (
    <FormDialog
      title="New issue"
      submit="Create issue"
      busy="Creating…"
      draft="new issue"
      onSubmit={create}
      onAbort={cancel}
      onClose={onClose}
    >
      <IssueFields />
    </FormDialog>
  );
}

/** The API's form of those fields of `IssueFields` that are given. */
export function issueBodyOf({ title, body, labels, priority }: Fields): object {
  return { title, body, labels: labels?.split(","), priority: priority && (Number(priority) || null) };
}

export function IssueFields({ issue }: { issue?: IssueView }): JSX.Element {
  return (
    <>
      <label>
        Title
        <input name="title" required autocomplete="off" placeholder="What should change?" defaultValue={issue?.title} />
      </label>
      <label>
        Description
        <textarea
          name="body"
          rows={7}
          placeholder="What the agent needs to know, and how to tell that it is done"
          defaultValue={issue?.description ?? ""}
        />
      </label>
      <div class="fields">
        <label>
          Labels
          <input name="labels" autocomplete="off" placeholder="bug, api" defaultValue={issue?.labels.join(", ")} />
        </label>
        <label>
          Priority
          <select name="priority">
            {PRIORITIES.map((name, rank) => (
              <option
                key={name}
                value={rank}
                ref={(option) => {
                  if (option && rank === issue?.priority) option.defaultSelected = true;
                }}
              >
                {name}
              </option>
            ))}
          </select>
        </label>
      </div>
    </>
  );
}
