// node bridge.js AGENT FLAG…
//
// Stands in the agent's place in a cell of the `sdk` launch. It turns what permatrix asks for into a program that uses the
// published SDK, whose callbacks permatrix answers. It exits with 1 where the SDK starts the agent otherwise than permatrix did.
import { spawn } from "node:child_process";
import { on } from "node:events";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";

import { query } from "@anthropic-ai/claude-agent-sdk";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { differences, flags } from "./start.js";

/** @typedef {import("@anthropic-ai/claude-agent-sdk").Options} Options */
/** @typedef {Record<string, any>} Json */

const [agent, ...args] = process.argv.slice(2);
const env = { ...process.env };
const lines = on(createInterface({ input: process.stdin }), "line", { close: ["close"] });
const opening = JSON.parse((await lines.next()).value[0]);
const { subtype, hooks, systemPrompt, appendSystemPrompt, sdkMcpServers = [], sdkMcpServerManifests, ...fields } = opening.request;

/** @type {(message: Json) => void} */
const send = (message) => void process.stdout.write(`${JSON.stringify(message)}\n`);

/** @type {Map<string, (response: Json) => void>} */
const waiting = new Map();

/** @type {(request: Json, signal?: AbortSignal) => Promise<any>} Asks permatrix what a callback is to return or throw. */
async function ask(request, signal) {
  const request_id = `bridge-${waiting.size}`;
  send({ type: "control_request", request_id, request });
  signal?.addEventListener("abort", () => send({ type: "control_cancel_request", request_id }));
  const { error, response } = await new Promise((resolve) => waiting.set(request_id, resolve));
  if (error) throw new Error(error);
  return response;
}

/** @type {Options["canUseTool"]} */
const canUseTool = (tool_name, input, { signal, toolUseID, suggestions, decisionReason, blockedPath, ...more }) =>
  ask(
    {
      subtype: "can_use_tool",
      tool_name,
      input,
      tool_use_id: toolUseID,
      permission_suggestions: suggestions,
      decision_reason: decisionReason,
      decision_reason_type: /** @type {Json} */ (more).decisionReasonType,
      blocked_path: blockedPath,
    },
    signal,
  );

/** @type {(entry: Json) => import("@anthropic-ai/claude-agent-sdk").HookCallbackMatcher} */
const matcher = ({ hookCallbackIds: [callback_id], ...entry }) => ({
  ...entry,
  hooks: [(input) => ask({ subtype: "hook_callback", callback_id, input })],
});

/** @type {(name: string) => import("@anthropic-ai/claude-agent-sdk").McpServerConfig} */
function server(name) {
  const instance = new McpServer({ name, version: "1" });
  instance.server.registerCapabilities({ tools: {} });
  instance.server.setRequestHandler(ListToolsRequestSchema, () => sdkMcpServerManifests[name].toolsListResult);
  instance.server.setRequestHandler(CallToolRequestSchema, async (call) => {
    const { mcp_response } = await ask({ subtype: "mcp_message", server_name: name, message: { ...call, id: 1 } });
    return mcp_response.result;
  });
  return { type: "sdk", name, instance };
}

/** @type {NonNullable<Options["spawnClaudeCodeProcess"]>} Holds back the SDK's first message until its start has been compared. */
function startAndCompare(start) {
  const child = spawn(start.command, start.args, { ...start, stdio: ["pipe", "pipe", "inherit"] });
  const [toAgent, fromSdk] = [child.stdin, new PassThrough()];
  createInterface({ input: fromSdk })
    .on("line", (line) => {
      const { request } = JSON.parse(line);
      const found = request?.subtype === subtype ? differences({ args, env, initialize: opening.request }, { ...start, initialize: request }) : [];
      if (found.length > 0) {
        console.error(`The SDK starts the agent differently: ${found.join("; ")}`);
        process.exit(1);
      }
      toAgent.write(`${line}\n`);
    })
    .on("close", () => toAgent.end());
  return Object.assign(child, { stdin: fromSdk });
}

const given = flags(args);
/** @type {(name: string) => any} Takes a flag for which the SDK has an option. */
function take(name) {
  const values = given.get(name);
  given.delete(name);
  return values;
}
["input-format", "output-format", "verbose"].forEach(take);

// What the SDK sets itself must not come from permatrix. A program can name another entry point, as the action does.
const isSetBySdk = (/** @type {[string, unknown]} */ [name, value]) => /SDK|^BUN_|CHILD_SESSION/.test(name) || value === "sdk-ts";

/** @type {Options} */
const options = {
  ...fields,
  pathToClaudeCodeExecutable: agent,
  spawnClaudeCodeProcess: startAndCompare,
  env: Object.fromEntries(Object.entries(env).filter((variable) => !isSetBySdk(variable))),
  systemPrompt:
    appendSystemPrompt === undefined ? systemPrompt?.join("") || undefined : { type: "preset", preset: "claude_code", append: appendSystemPrompt },
  hooks: Object.fromEntries(Object.entries(hooks).map(([event, entries]) => [event, entries.map(matcher)])),
  mcpServers: Object.fromEntries(sdkMcpServers.map((/** @type {string} */ name) => [name, server(name)])),
  canUseTool: take("permission-prompt-tool") && canUseTool,
  includeHookEvents: Boolean(take("include-hook-events")),
  allowDangerouslySkipPermissions: Boolean(take("allow-dangerously-skip-permissions")),
  continue: Boolean(take("continue")),
  model: take("model")?.[0],
  permissionMode: take("permission-mode")?.[0],
  settings: take("settings")?.[0],
  settingSources: take("setting-sources"),
  allowedTools: take("allowedTools"),
  disallowedTools: take("disallowedTools"),
  additionalDirectories: take("add-dir"),
  extraArgs: Object.fromEntries([...given].map(([name, values]) => [name, values[0] ?? null])),
};

const prompt = new PassThrough({ objectMode: true });
const session = query({ prompt, options });

/** @type {Record<string, (request: Json) => Promise<unknown>>} */
const methods = {
  initialize: () => session.initializationResult(),
  interrupt: () => session.interrupt(),
  mcp_status: () => session.mcpServerStatus(),
  set_permission_mode: ({ mode }) => session.setPermissionMode(mode),
  apply_flag_settings: ({ settings }) => session.applyFlagSettings(settings),
};

/** @type {(message: Json) => Promise<void>} */
const obey = ({ request, request_id }) =>
  methods[request.subtype](request).then(
    () => send({ type: "control_response", response: { subtype: "success", request_id } }),
    (error) => send({ type: "control_response", response: { subtype: "error", request_id, error: String(error) } }),
  );

async function listen() {
  void obey(opening);
  for await (const [line] of lines) {
    const message = JSON.parse(line);
    if (message.type === "user") prompt.write(message);
    else if (message.type === "control_request") void obey(message);
    else waiting.get(message.response.request_id)?.(message.response);
  }
  prompt.end();
}

void listen();
for await (const message of session) send(message);
