// Usage: node projects.js PERMATRIX
// Makes up a few projects, and leaves in out/ the pages that the real commands write of them with the fake agent.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

const permatrix = resolve(process.argv[2]);
const root = realpathSync(mkdtempSync(join(tmpdir(), "pages-")));

/** @type {(path: string, text: string) => void} */
function write(path, text) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), text);
}

/** @type {(name: string, project: string, args: string[]) => void} */
function page(name, project, args) {
  const env = { PATH: process.env.PATH, HOME: join(root, "home") };
  const { stdout, stderr } = spawnSync(permatrix, [...args, "--format", "html"], { cwd: join(root, project), env, encoding: "utf8" });
  if (!stdout.includes("</html>")) throw new Error(`no page ${name}: ${stderr}`);
  writeFileSync(new URL(`out/${name}.html`, import.meta.url), stdout);
}

const MARKUP = "<img src=x onerror=window.owned=1>";
const flawed = {
  permissions: {
    allow: ["Bash(sh -c 'deploy *)", "Bash(lint *)"],
    deny: [`Write(./${MARKUP})`, "Bash(deploy *)", "Bash(ship *)", "Bash(drop *)", "Bash(wipe *)", "Skill(release)", "Agent(Explore)"],
  },
  hooks: { PreToolUse: [{ matcher: "Read", hooks: [{ type: "command", command: "cat >/dev/null" }] }] },
};
// With tabs and Windows line ends, which a patch has to keep.
const settings = `${JSON.stringify(flawed, null, "\t")}\n`.replaceAll("\n", "\r\n");
write("shop/.claude/settings.json", settings);
writeFileSync(new URL("out/shop-settings.json", import.meta.url), settings);
write("small/.claude/settings.json", JSON.stringify({ permissions: { deny: ["Bash(deploy *)"] } }));
mkdirSync(join(root, "home"));

const rows = ["build one", "build two", "build private-argument"].flatMap((command, at) => {
  const row = { sessionId: "s", cwd: join(root, "shop"), timestamp: new Date().toISOString() };
  return [
    { ...row, type: "assistant", uuid: `a${at}`, message: { content: [{ type: "tool_use", id: `t${at}`, name: "Bash", input: { command } }] } },
    { ...row, type: "user", uuid: `u${at}`, message: { content: [{ type: "tool_result", tool_use_id: `t${at}`, content: "done" }] } },
  ];
});
write("past/s.jsonl", rows.map((row) => `${JSON.stringify(row)}\n`).join(""));

write("mine/deep/guard.toml", `title = "My script refuses"
launch = "host"
settings.user.permissions.allow = ["Bash"]
env.API_TOKEN = "private-Token-4711"
files.data.from = "data.txt"
hooks = [{ event = "PreToolUse", script = "hooks/guard.sh" }]
calls = [{ command = "touch a", expect = "blocked" }]
`);
write("mine/deep/hooks/guard.sh", "#!/bin/sh\n\texit 1\n");
write("mine/deep/data.txt", "private-data");

try {
  const check = ["check", "--agent", "fake", "--launch", "host"];
  page("check", "shop", [...check, "--transcripts", join(root, "past")]);
  page("check-command", "shop", [...check, "--command", `deploy  '${MARKUP}'`]);
  page("check-upgrade", "small", [...check, "--against", "fake:ignores-deny-rules"]);
  page("own", "mine", ["run", join(root, "mine/deep/guard.toml"), "--agent", "fake"]);
} finally {
  rmSync(root, { recursive: true });
}
