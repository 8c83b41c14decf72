import { expect, test } from "vitest";
import { browse } from "../server/browser.ts";
import { served, worked } from "../server/daemon.ts";

test("Back, Forward and a reload return to the reader's place on each view, once its content has loaded", async () => {
  const steps = Array.from({ length: 12 }, (_, n) => ({ name: `step-${n}`, prompt: "Go on" }));
  const api = await served(worked("seq 200 > numbers.txt; echo Done", { steps }, {}, ""));
  await api.create("Count");
  await api.reaches("R-1", { status: "complete" });
  const { page, faults } = await browse(api.url);
  await page.setViewportSize({ width: 390, height: 200 });
  const top = () => page.evaluate(() => scrollY);
  const scroll = (to) =>
    page.evaluate((y) => {
      if (document.querySelector(".loading")) return undefined;
      scrollTo(0, y);
      return scrollY;
    }, to);
  const log = page.getByRole("log");
  const views = [
    "board",
    "workflow",
    "issue?id=R-1",
    "spend",
    "issue?id=R-1&tab=changes",
    "issue?id=R-1&tab=transcript",
  ];
  const places = [];
  for (const [index, view] of views.entries()) {
    await page.evaluate((hash) => location.assign(hash), `#/${view}`);
    const place = 100 + index * 20;
    await expect.poll(() => scroll(place), { message: view, timeout: 30_000 }).toBe(place);
    await page.evaluate(() => location.assign(location.hash));
    places.push(place);
  }
  // A scroll event comes a frame late, so a reader who leaves at once is gone before it.
  await log.evaluate((box) => {
    box.addEventListener("scroll", (event) => event.stopImmediatePropagation(), { capture: true });
    box.scrollTo(0, 77);
  });

  for (const place of places.toReversed().slice(1)) {
    await page.goBack();
    await expect.poll(top).toBe(place);
  }
  for (const place of places.slice(1)) {
    await page.goForward();
    await expect.poll(top).toBe(place);
  }
  await expect.poll(() => log.evaluate((box) => box.scrollTop)).toBe(77);
  await page.reload();
  await expect.poll(top).toBe(places.at(-1));

  await page.evaluate(() => location.assign("#/workflow"));
  await page.getByText("step-11").first().waitFor();
  expect(await top()).toBe(0);
  expect(faults).toEqual([]);
});
