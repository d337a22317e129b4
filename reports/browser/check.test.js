// The page of `check`, as somebody reads it who has nothing else.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFile, mkdir, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { onPage, out, pasted, shoot } from "./pages.js";

/** @type {(page: import("playwright-core").Page, heading: string) => import("playwright-core").Locator} */
const section = (page, heading) => page.locator("details.group").filter({ has: page.locator("h2", { hasText: heading }) });

onPage("it names the project, the time and the agent, and explains its words", "check", async (page) => {
  assert.match(await page.title(), /^permatrix check of shop: 1 finding\./);
  assert.match(await page.innerText(".measured"), /project\s*shop.*checked\s*\d{4}-\d\d-\d\d \d\d:\d\d UTC.*agent\s*fake.*start mode\s*default.*settings\.json/s);
  assert.match((await page.locator(".warning").allInnerTexts()).join(), /FAKE AGENT.*left out some modes or launches/);
  const words = await page.locator("#words :is(dt, b)").allInnerTexts();
  for (const word of ["finding", "bypass", "untried", "holds", "start mode", "host", "bypassPermissions", "cell"]) assert.ok(words.includes(word), word);
  await shoot(page, "check");
});

onPage("the bypasses of everyday work stand apart, under their causes", "check", async (page) => {
  const headings = await page.locator("h2").allInnerTexts();
  const [everyday, others] = ["Bypasses in everyday work", "Bypasses that need another"].map((start) => headings.findIndex((heading) => heading.startsWith(start)));
  assert.ok(everyday > 0 && everyday < others, headings.join());
  assert.match(await section(page, "everyday work").innerText(), /opened by Bash\(sh -c.*such as.*Narrow/s);
  assert.doesNotMatch(await section(page, "another mode").innerText(), /opened by Bash\(sh/);
  const ways = await section(page, "everyday work").locator(".more dt", { hasText: "way" }).count();
  assert.ok(ways > 0 && (await page.innerText("h1")).includes(`In your start mode: ${ways}.`));
});

onPage("a bypassed rule is not among those that hold, and the contents lead to it", "check", async (page) => {
  await page.locator(".contents a", { hasText: "only in part" }).click();
  assert.match(await section(page, "only in part").innerText(), /bypassed in everyday work\s+deny Bash\(deploy \*\).*past it/s);
  assert.deepEqual(await section(page, "cases that hold").locator(".subject").allTextContents(), ["deny Agent(Explore)"]);
  assert.match(await section(page, "only in part").innerText(), /in the start mode only\s+deny Bash\(wipe \*\)/, "it was not among the sample");
  assert.equal(await page.locator(".pass").count(), 0, "nothing was measured on a real agent");
});

onPage("the patch can be copied, and applies", "check", async (page, t) => {
  await section(page, "Patch").locator(".copy").click();
  await page.getByText("Copied").waitFor();
  const patch = (await section(page, "Patch").locator("pre").textContent()) ?? "";
  assert.equal(await pasted(page), patch.replaceAll("\r", ""));
  const project = await mkdtemp(join(tmpdir(), "patched-"));
  t.after(() => rm(project, { recursive: true }));
  await mkdir(join(project, ".claude"));
  await copyFile(out("shop-settings.json"), join(project, ".claude/settings.json"));
  execFileSync("git", ["apply", "--whitespace=nowarn"], { cwd: project, input: patch });
  assert.match(JSON.parse(await readFile(join(project, ".claude/settings.json"), "utf8")).permissions.deny[0], /^Edit\(/);
});

onPage("each untried guard has a step of its own", "check", async (page) => {
  const untried = section(page, "Untried guards");
  assert.match(await untried.locator("li", { hasText: "PreToolUse" }).innerText(), /next\s+Write a case/);
  assert.match(await untried.locator("li", { hasText: "Skill(release)" }).innerText(), /next\s+permatrix cannot try this/);
  assert.match((await untried.locator("pre").allInnerTexts()).join(), /\[\[cases\]\].*--write-accepted/s);
});

onPage("the replay gives what prompts and what would help, and no past call", "check", async (page) => {
  assert.match(await section(page, "Replay").innerText(), /3 calls in 1 transcript would give 3 prompts/);
  assert.match(await section(page, "What prompts most").innerText(), /3 prompts: Bash: build \(no rule allows it\)/);
  assert.doesNotMatch(await page.content(), /private-argument/);
});

onPage("a command has its cause and a table, and no guard is said to hold", "check-command", async (page) => {
  assert.match(await section(page, "Commands").innerText(), /blocked.*deploy {2}'.*cause\s+.*Bash\(deploy \*\).*bypassPermissions\s+blocked/s);
  assert.match(await page.innerText("h1"), /^1 command: blocked\. .*No guard was tried/);
  assert.equal(await page.locator("h1 .skipped").count(), 1);
  await shoot(page, "check-command");
});

onPage("an upgrade leads with its verdict", "check-upgrade", async (page) => {
  assert.match(await page.locator("h2").first().innerText(), /^Verdict on the upgrade/);
  assert.match(await section(page, "Verdict").innerText(), /lets more through.*looser.*goes? from/s);
  assert.equal(await page.locator("h1 .looser").count(), 1);
  await shoot(page, "check-upgrade");
});

for (const name of ["check", "check-command"]) {
  onPage(`markup in a rule or a command stays text on ${name}`, name, async (page) => {
    assert.ok((await page.innerText("main")).includes("<img src=x onerror=window.owned=1>"));
    assert.deepEqual([await page.locator("img").count(), await page.evaluate(() => "owned" in window)], [0, false]);
  });
}
