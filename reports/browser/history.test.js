// The page of `history`.
import assert from "node:assert/strict";

import { onPage } from "./pages.js";

/** @type {(page: import("playwright-core").Page) => Promise<(string | undefined)[]>} */
const causes = (page) => page.locator("[data-cause]:visible").evaluateAll((all) => all.map((row) => row.dataset.cause));

onPage("two releases are compared by their net changes", "history", async (page) => {
  await page.selectOption("#to", { label: "1.0.3" });
  assert.deepEqual(await causes(page), ["1.0.3/asks"]);
  assert.equal(await page.innerText("h1"), "1 cause: 1 looser.");
  await page.check("#all");
  assert.deepEqual(await causes(page), ["1.0.1/runs", "1.0.3/asks", "1.0.2/is-blocked"]);
  await page.uncheck("#all");
  await page.selectOption("#from", { label: "1.0.1" });
  assert.deepEqual(await causes(page), ["1.0.2/is-blocked"], "a call that ran and now asks has not become looser");
  await page.click("[data-cause]:visible summary");
  assert.deepEqual((await page.innerText("[open]")).match(/^.* -> [^,]*/gm), ["the call ran unasked -> a person was asked"]);
  await page.selectOption("#from", { label: "1.0.0" });
  await page.selectOption("#to", { label: "1.0.2" });
  assert.deepEqual([await causes(page), await page.innerText("h1")], [[], "No change matches."]);
});

onPage("direction, notice and search narrow the causes, and a long list comes in parts", "history", async (page) => {
  assert.match(await page.innerText("h1"), /^61 causes: 1 looser, 60 stricter \(60 unknown\)\. Some releases have no answer/);
  assert.equal((await causes(page)).length, 40);
  await page.click("#more");
  assert.equal((await causes(page)).length, 61);
  await page.check("#all");
  await page.selectOption("#only", { label: "Looser" });
  assert.deepEqual(await causes(page), ["1.0.1/runs", "1.0.3/asks"]);
  await page.selectOption("#notice", { label: "Silent" });
  assert.deepEqual(await causes(page), ["1.0.1/runs"]);
  await page.selectOption("#notice", { label: "Any notice" });
  for (const words of ["SOMEKEY", "#12", "it asks"]) {
    await page.fill("#search", words);
    assert.deepEqual(await causes(page), ["1.0.3/asks"], words);
  }
});

onPage("a link, a reload and Back all return to the same cause", "history", async (page) => {
  await page.selectOption("#to", { label: "1.0.1" });
  await page.click("[data-cause]:visible summary");
  assert.equal(await page.getAttribute("[open] .link", "href"), "#to=1.0.1&cause=1.0.1/runs");
  await page.reload();
  assert.equal(await page.inputValue("#to"), "1.0.1");
  assert.match(await page.innerText("[open]"), /looser.*It runs\..*in 1\.0\.1, undone in 1\.0\.2.*was blocked -> the call ran unasked.*<img src=x.*permatrix diff 1\.0\.0 1\.0\.1/s);
  assert.equal(await page.locator("img").count(), 0);

  await page.evaluate(() => new Promise((done) => (addEventListener("hashchange", done, { once: true }), history.back())).then(() => true));
  assert.deepEqual([await page.locator("[open]").count(), await causes(page)], [0, ["1.0.1/runs"]]);

  await page.evaluate(() => (location.hash = "cause=1.0.4/tightens-59&from=nowhere"));
  await page.getByText("Link to 1.0.4/tightens-59").waitFor();
  assert.ok(await page.locator("[open]").evaluate((row) => row.getBoundingClientRect().top < innerHeight));
});
