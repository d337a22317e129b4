// How a client starts the agent, in a form in which two clients can be compared.

/** @typedef {{ args: string[], env: Record<string, string | undefined>, initialize: Record<string, any> }} Start */

/** Flags whose values are a list, with commas or as several words. */
const LISTS = ["allowedTools", "disallowedTools", "setting-sources", "tools"];

/** @type {(args: string[]) => Map<string, string[]>} */
export function flags(args) {
  /** @type {Map<string, string[]>} */
  const found = new Map();
  let name = "";
  for (const arg of args) {
    const [, flag, joined] = arg.match(/^--([\w-]+)(?:=(.*))?$/s) ?? [];
    name = flag ?? name;
    const value = flag ? joined : arg;
    const values = value === undefined ? [] : LISTS.includes(name) ? value.split(",") : [value];
    found.set(name, [...(found.get(name) ?? []), ...values]);
  }
  return found;
}

/** @type {(key: string, value: any) => any} Each client numbers its callbacks in its own way, and orders keys as it likes. */
function comparable(key, value) {
  if (key === "hookCallbackIds") return value.length;
  return value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a.localeCompare(b))) : value;
}

/** @type {(start: Start) => Set<string>} */
function facts({ args, env, initialize }) {
  const variables = Object.entries(env).filter(([name]) => name !== "CLAUDE_AGENT_SDK_VERSION");
  return new Set([
    ...[...flags(args)].map(([name, values]) => `--${name} ${values}`),
    ...variables.map(([name, value]) => `${name}=${value}`),
    ...Object.entries(initialize).map(([field, value]) => `initialize.${field} ${JSON.stringify(value, comparable)}`),
  ]);
}

/** @type {(ours: Start, theirs: Start) => string[]} */
export function differences(ours, theirs) {
  const [own, other] = [facts(ours), facts(theirs)];
  return [
    ...[...own].filter((fact) => !other.has(fact)).map((fact) => `only permatrix has ${fact}`),
    ...[...other].filter((fact) => !own.has(fact)).map((fact) => `only the SDK has ${fact}`),
  ];
}
