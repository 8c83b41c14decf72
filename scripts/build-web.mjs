// Builds the dashboard as one file, dist/web/index.html, with its script and its styles inside.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "vite";

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

const { output } = await build({
  root: at("web"),
  configFile: false,
  logLevel: "warn",
  build: { write: false, modulePreload: false, target: "es2023", rolldownOptions: { input: at("web/main.tsx") } },
});
// The grammars of markup name these in their strings and patterns, where an escape means the same.
const script = output.find(({ type }) => type === "chunk").code.replace(/(?<!\(\?)<(?=style|!--)/g, "\\x3c");
const style = output.find(({ fileName }) => fileName.endsWith(".css")).source;
if (output.length !== 2 || /<\/(script|style)|<style|<!--/i.test(script + style)) {
  throw new Error("the dashboard must be one script and one style sheet, with nothing in them that ends their tags");
}

const page = readFileSync(at("web/index.html"), "utf8").replace(
  "</head>",
  () => `<style>${style}</style><script type="module">${script}</script></head>`,
);
mkdirSync(at("dist/web"), { recursive: true });
writeFileSync(at("dist/web/index.html"), page);
