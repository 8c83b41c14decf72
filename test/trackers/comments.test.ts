// The part of the trackers' contract that says whose comments reach an agent.
import { describe, expect, test } from "vitest";
import { startAsana } from "../support/asana-server.ts";
import { withComments } from "../support/forge-comments.ts";
import { startScriptedGitea } from "../support/gitea-server.ts";
import { startGithub } from "../support/github-server.ts";
import { startGitlab } from "../support/gitlab-server.ts";
import { startJira } from "../support/jira-server.ts";
import { startLinear } from "../support/linear-server.ts";
import { connected } from "./connected.ts";

const teammate = (record) => ({ author: "teammate", record });
const slack = { id: "1", type: "integration" };

/**
 * On every server `teammate` is a member and `stranger` is not. `outsiders` are the other people who are not members,
 * `notPeople` are comments that no person wrote there, and `lookUps` matches the requests about accounts.
 */
const SERVICES = {
  linear: {
    start: startLinear,
    self: "me@example.com",
    outsiders: ["former"],
    notPeople: [
      { author: "robot" },
      teammate({ botActor: slack }),
      teammate({ externalUser: slack }),
      teammate({ externalThread: slack }),
      teammate({ syncedWith: [slack] }),
      teammate({ parent: { externalThread: { type: "email" } } }),
    ],
    lookUps: [],
  },
  github: {
    start: withComments(startGithub),
    outsiders: ["deleted"],
    notPeople: [{ author: "robot" }, teammate({ performed_via_github_app: { id: 1, slug: "chat" } })],
    lookUps: [/\/graphql$/, /\/permission$/],
  },
  gitlab: {
    start: withComments(startGitlab),
    outsiders: ["deleted"],
    notPeople: [{ author: "robot" }, teammate({ system: true }), teammate({ imported: true })],
    lookUps: [/\/user$/, /\/members\/all\//, /\/users\/\d+$/],
  },
  gitea: {
    start: withComments(startScriptedGitea),
    outsiders: ["deleted"],
    notPeople: [{ author: "robot" }, teammate({ original_author: "elsewhere" })],
    lookUps: [/\/user$/, /\/assignees$/],
  },
  jira: {
    start: startJira,
    outsiders: ["customer", "guest", "former", "deleted"],
    notPeople: [{ author: "robot" }, teammate({ author: { accountId: "teammate" } })],
    lookUps: [/\/myself$/, /\/user$/],
  },
  asana: {
    start: startAsana,
    outsiders: ["former", "deleted"],
    notPeople: [
      teammate({ resource_subtype: "assigned" }),
      ...["email", "api", "unknown"].map((source) => teammate({ source })),
    ],
    lookUps: [/\/users\/me$/, /\/projects\/\d+$/, /\/workspace_memberships$/],
  },
};

async function world(kind, replies, keys = {}) {
  const server = await SERVICES[kind].start();
  server.add({ replies: replies.map((reply) => ({ text: `By ${reply.author}`, ...reply })) });
  const { tracker, active } = await connected(server, keys);
  const [issue] = await active();
  server.requests.length = 0;
  const read = () => tracker.trustedComments(issue);
  return { server, tracker, issue, read, texts: async () => (await read()).map(({ text }) => text) };
}

const by = (...authors) => authors.map((author) => ({ author }));

describe.each(Object.keys(SERVICES))("%s", (kind) => {
  const { self = "rostrum", outsiders, notPeople, lookUps } = SERVICES[kind];

  test("a member's comments are given, and no one else's", async () => {
    const text = "Use `$(id)` — ünïcode\n{{ issue.title }}";
    const { read } = await world(kind, [...by("stranger"), { author: "teammate", text }, ...by(...outsiders, null)]);
    expect(await read()).toEqual([{ id: "2", author: "teammate", text }]);
  });

  test("with `allowed_authors`, exactly those are trusted", async () => {
    const { texts } = await world(kind, by("teammate", "stranger", ...outsiders), { allowed_authors: ["Stranger"] });
    expect(await texts()).toEqual(["By stranger"]);
  });

  test.each([[undefined], [[self, "teammate", "robot"]]])(
    "the token's own account, bots and integrations are not trusted, with `allowed_authors` as %j",
    async (allowed_authors) => {
      const replies = [...notPeople, { author: "teammate", text: "Mine" }];
      const { tracker, issue, texts } = await world(kind, replies, { allowed_authors });
      await tracker.comment(issue, "Which database?");
      expect(await texts()).toEqual(["Mine"]);
    },
  );

  test("every page is read, the oldest first, and an author is asked about once", async () => {
    const replies = Array.from({ length: 205 }, (_, n) => ({ author: "teammate", text: `Comment ${n}` }));
    const { server, texts } = await world(kind, replies);
    expect(await texts()).toEqual(replies.map(({ text }) => text));
    for (const lookUp of lookUps) expect(server.requests.filter(({ path }) => lookUp.test(path))).toHaveLength(1);
  });

  test("an issue without comments costs one request", async () => {
    const { server, read } = await world(kind, []);
    expect(await read()).toEqual([]);
    expect(server.requests).toHaveLength(1);
  });

  test("a comment without words is left out", async () => {
    const { read } = await world(kind, [{ author: "teammate", text: " \n" }]);
    expect(await read()).toEqual([]);
  });

  test.each([{ status: 500 }, { status: 401 }, { body: "<html>" }, { body: {} }])(
    "the read fails if any one of its requests is answered with %j",
    async (answer) => {
      const replies = Array(101).fill({ author: "teammate" });
      const whole = await world(kind, replies);
      await whole.read();
      for (let broken = 1; broken <= whole.server.requests.length; broken++) {
        const { server, read } = await world(kind, replies);
        const usual = server.intercept;
        server.intercept = (request) => (server.requests.length === broken ? answer : usual(request));
        await expect(read(), `request ${broken}`).rejects.toMatchObject({ code: expect.stringMatching(/^tracker_/) });
        expect(await read()).toHaveLength(101);
      }
    },
  );
});

test("Jira's rich text becomes Markdown", async () => {
  const code = { type: "codeBlock", attrs: { language: "sh" }, content: [{ type: "text", text: "npm test" }] };
  const { texts } = await world("jira", [teammate({ body: { type: "doc", version: 1, content: [code] } })]);
  expect(await texts()).toEqual(["```sh\nnpm test\n```"]);
});

test("a Linear comment on a passage of the description quotes it", async () => {
  const { texts } = await world("linear", [teammate({ quotedText: "one\ntwo" })]);
  expect(await texts()).toEqual(["> one\n> two\n\nBy teammate"]);
});

test("a Gitea that does not tell who may push fails the read, and names the way out", async () => {
  const { server, read } = await world("gitea", by("teammate"));
  const usual = server.intercept;
  server.intercept = (request) => (request.path.endsWith("/teams") ? { status: 403 } : usual(request));
  await expect(read()).rejects.toThrow(/who may push; set `tracker.allowed_authors`/);
});
