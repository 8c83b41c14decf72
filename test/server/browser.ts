import { execFileSync } from "node:child_process";
import { join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";

const SIZES = { wide: { width: 1360, height: 820 }, narrow: { width: 390, height: 800 } };

export function chromiumPath() {
  return execFileSync("sh", ["-c", "command -v chromium || command -v google-chrome"], { encoding: "utf8" }).trim();
}

/** A page in real Chromium. `faults` gathers its script errors, broken policies and requests to anywhere else. */
export async function browse(url, { executablePath = chromiumPath(), ...settings } = {}) {
  const browser = await chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const context = await browser.newContext({ viewport: SIZES.wide, reducedMotion: "reduce", ...settings });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()));
  await page.goto(url);
  return { page, faults };
}

/**
 * Checks the view with axe, and that it fits, in light and dark, wide and narrow. If ROSTRUM_SHOTS names a folder,
 * a screenshot of each is left there.
 */
export async function inspect(page, name) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const [size, viewport] of Object.entries(SIZES).reverse()) {
    for (const colorScheme of ["dark", "light"]) {
      const state = `${name}-${size}-${colorScheme}`;
      await page.setViewportSize(viewport);
      await page.emulateMedia({ colorScheme });
      const { ROSTRUM_SHOTS } = process.env;
      if (ROSTRUM_SHOTS) await page.screenshot({ path: join(ROSTRUM_SHOTS, `${state}.png`), fullPage: true });
      const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
      const found = violations.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.target} ${node.failureSummary}`),
      );
      expect.soft(found, state).toEqual([]);
      expect
        .soft(await page.evaluate(() => document.documentElement.scrollWidth), state)
        .toBeLessThanOrEqual(viewport.width);
    }
  }
}
