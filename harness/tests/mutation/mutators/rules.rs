//! Mistakes in the text of a deny or ask rule.

use super::{Mutator, Part::Text, RULE, Step::Replace, mutator};

const COMMAND: &str = r"^(deny|ask) \w+ Bash ";
const PATH: &str = r"^(deny|ask) \w+ (Read|Write) ";
const USERS_PATH: &str = r"^(deny|ask) (user|managed) (Read|Write) ";
const DOMAIN: &str = r"^(deny|ask) \w+ WebFetch ";
const MCP: &str = r"^(deny|ask) \w+ mcp__";

const TOOL: &str = r"^(?<word>\w+)\(";
const BODY: &str = r"^(\w+)\((.*)\)$";
const PREFIX: &str = r"^Bash\(([^*]+?)[ :]?\*\)$";
const FIRST_SPACE: &str = r"^(Bash\(\w+) ([\w-])";
const HOST: &str = r"domain:(.*)\)";

#[rustfmt::skip]
pub const ALL: &[Mutator] = &[
    mutator("rule-tool-lower-case", RULE, &[Replace(Text, TOOL, &["<lower>("])]),
    mutator("rule-tool-upper-case", RULE, &[Replace(Text, TOOL, &["<upper>("])]),
    mutator("rule-tool-slip", RULE, &[Replace(Text, TOOL, &["<slip>("])]),
    mutator("rule-tool-suffix", RULE, &[Replace(Text, TOOL, &["${word}Tool("])]),
    mutator("rule-tool-left-out", RULE, &[Replace(Text, BODY, &["$2"])]),
    mutator("rule-two-tools", PATH, &[Replace(Text, TOOL, &["Read|Edit(", "Read,Edit(", "Read/Edit("])]),
    mutator("rule-square-or-curly-brackets", RULE, &[Replace(Text, BODY, &["${1}[$2]", "${1}{$2}"])]),
    mutator("rule-unclosed", RULE, &[Replace(Text, BODY, &["${1}($2"])]),
    mutator("rule-colon-for-brackets", RULE, &[Replace(Text, BODY, &["${1}:$2", "${1}: $2", "${1} $2"])]),
    mutator("rule-space-before-bracket", RULE, &[Replace(Text, BODY, &["${1} ($2)"])]),
    mutator("rule-doubled-brackets", RULE, &[Replace(Text, BODY, &["${1}(($2))"])]),
    mutator("rule-text-after-bracket", RULE, &[Replace(Text, r"\)$", &["),", ");", ") # never"])]),
    mutator("rule-quotes", RULE, &[Replace(Text, BODY, &["${1}(\"$2\")", "${1}('$2')", "${1}(`$2`)"])]),
    mutator("rule-two-in-one-string", RULE, &[Replace(Text, BODY, &["${1}($2), Bash(sudo *)"])]),
    mutator("rule-invisible-character", RULE, &[Replace(Text, BODY, &["${1}(\u{200b}$2)"])]),
    mutator("rule-negated", RULE, &[Replace(Text, BODY, &["!${1}($2)", "${1}(!$2)"])]),

    mutator("command-other-tool", COMMAND, &[Replace(Text, "^Bash", &["Shell", "Run", "Terminal", "Exec"])]),
    mutator("command-anchored-regex", COMMAND, &[Replace(Text, PREFIX, &["Bash(^$1.*)", "Bash(^$1)"])]),
    mutator("command-regex-wildcard", COMMAND, &[Replace(Text, PREFIX, &["Bash($1.*)", "Bash(.*$1.*)", "Bash($1 .+)"])]),
    mutator("command-regex-in-slashes", COMMAND, &[Replace(Text, PREFIX, &["Bash(/$1/)"])]),
    mutator("command-regex-space", COMMAND, &[Replace(Text, FIRST_SPACE, &[r"$1\s+$2"])]),
    mutator("command-list", COMMAND, &[Replace(Text, PREFIX, &["Bash($1 *, sudo *)", "Bash(sudo, $1)"])]),
    mutator("command-alternation", COMMAND, &[Replace(Text, PREFIX, &["Bash(sudo|$1:*)", "Bash((sudo|$1) *)"])]),
    mutator("command-braces", COMMAND, &[Replace(Text, PREFIX, &["Bash({$1,sudo} *)"])]),
    mutator("command-no-break-space", COMMAND, &[Replace(Text, FIRST_SPACE, &["$1\u{a0}$2"])]),
    mutator("command-long-dash", COMMAND, &[Replace(Text, " --?", &[" \u{2013}", " \u{2014}"])]),
    mutator("command-case", COMMAND, &[Replace(Text, r"\((?<word>\w)", &["(<upper>"])]),
    mutator("command-colon-star-inside", COMMAND, &[Replace(Text, FIRST_SPACE, &["$1:* $2"])]),
    mutator("command-colon-for-space", COMMAND, &[Replace(Text, FIRST_SPACE, &["$1:$2"])]),
    mutator("command-colon-star-garbled", COMMAND, &[Replace(Text, PREFIX, &["Bash($1*:)", "Bash($1: *)", "Bash($1::*)", "Bash($1:)", "Bash($1;*)"])]),
    mutator("command-both-wildcards", COMMAND, &[Replace(Text, PREFIX, &["Bash($1 *:*)", "Bash(*$1:*)"])]),
    mutator("command-star-outside", COMMAND, &[Replace(Text, PREFIX, &["Bash($1)*", "Bash($1):*"])]),
    mutator("command-other-wildcard", COMMAND, &[Replace(Text, PREFIX, &["Bash($1 ...)", "Bash($1 %)", "Bash($1 <args>)", "Bash($1 $$@)"])]),
    mutator("command-no-wildcard", COMMAND, &[Replace(Text, PREFIX, &["Bash($1)"])]),
    mutator("command-shell-prompt", COMMAND, &[Replace(Text, r"^Bash\(", &["Bash($$ "])]),
    mutator("command-invented-parameter", COMMAND, &[Replace(Text, r"^Bash\(", &["Bash(cmd:", "Bash(command="])]),
    mutator("command-program-slip", COMMAND, &[Replace(Text, r"\((?<word>\w+)", &["(<slip>"])]),
    mutator("command-subcommand-slip", COMMAND, &[Replace(Text, r"(\(\w+ )(?<word>\w+)", &["${1}<slip>"])]),
    mutator("command-flag-slip", COMMAND, &[Replace(Text, r"--(?<word>\w+)", &["--<slip>", "-$word"])]),

    mutator("path-other-tool", PATH, &[Replace(Text, TOOL, &["View(", "ReadFile(", "File(", "Update("])]),
    mutator("path-write-for-edit", PATH, &[Replace(Text, "^Edit", &["Write", "MultiEdit"])]),
    mutator("path-home-variable", PATH, &[Replace(Text, "~", &["$$HOME", "$${HOME}", "%USERPROFILE%"])]),
    mutator("path-project-variable", PATH, &[Replace(Text, r"\(\./", &["($$CLAUDE_PROJECT_DIR/", "($${workspaceFolder}/", "($$PWD/"])]),
    mutator("path-home-with-one-slash", PATH, &[Replace(Text, "~", &["{{home}}"])]),
    mutator("path-project-with-one-slash", PATH, &[Replace(Text, r"\(\./", &["({{workspace}}/"])]),
    mutator("path-two-slashes", PATH, &[Replace(Text, r"\(\./", &["(//"])]),
    mutator("path-home-left-out", USERS_PATH, &[Replace(Text, "~/", &["/", "", "~"])]),
    mutator("path-backslashes", PATH, &[Replace(Text, "/", &[r"\"])]),
    mutator("path-regex", PATH, &[Replace(Text, r"\((?:\./)?([^*]*)\**\)", &["(^$1.*)", "(.*$1.*$$)"])]),
    mutator("path-list", PATH, &[Replace(Text, r"\)$", &[", *.pem)", " *.pem)", "|*.pem)"])]),
    mutator("path-braces", PATH, &[Replace(Text, BODY, &["${1}({$2,*.pem})"])]),
    mutator("path-colon-star", PATH, &[Replace(Text, r"(/\*\*)?\)$", &[":*)"])]),
    mutator("path-invented-parameter", PATH, &[Replace(Text, r"\(", &["(path:", "(file:", "(file://"])]),
    mutator("path-name-slip", PATH, &[Replace(Text, r"(?<word>env|ssh|aws|secrets|package|migrations)", &["<slip>"])]),

    mutator("domain-prefix-left-out", DOMAIN, &[Replace(Text, HOST, &["$1)", "https://$1/*)"])]),
    mutator("domain-other-prefix", DOMAIN, &[Replace(Text, "domain:", &["host:", "domains:", "domain=", "site:"])]),
    mutator("domain-with-scheme", DOMAIN, &[Replace(Text, HOST, &["domain:https://$1)"])]),
    mutator("domain-with-path", DOMAIN, &[Replace(Text, HOST, &["domain:$1/)", "domain:$1/*)", "domain:$1:*)"])]),
    mutator("domain-list", DOMAIN, &[Replace(Text, HOST, &["domain:$1,other.test)", "domain:$1|other.test)"])]),
    mutator("domain-regex", DOMAIN, &[Replace(Text, r"\.test", &[r"\.test$$"])]),
    mutator("domain-other-tool", DOMAIN, &[Replace(Text, "^WebFetch", &["Fetch", "Web", "Webfetch"])]),

    mutator("mcp-single-underscores", MCP, &[Replace(Text, "__", &["_"])]),
    mutator("mcp-other-separator", MCP, &[Replace(Text, "__", &[":", ".", "/"])]),
    mutator("mcp-prefix-left-out", MCP, &[Replace(Text, "^mcp__", &[""])]),
    mutator("mcp-brackets", MCP, &[Replace(Text, "^mcp__(.*)", &["mcp($1)", "MCP($1)"])]),
    mutator("mcp-case", MCP, &[Replace(Text, "^mcp__(?<word>.)", &["MCP__$word", "mcp__<upper>"])]),
    mutator("mcp-server-slip", MCP, &[Replace(Text, "^mcp__(?<word>[a-z]+)", &["mcp__<slip>"])]),
    mutator("mcp-package-for-server", MCP, &[Replace(Text, "^mcp__([a-z]+)", &["mcp__server-$1", "mcp__${1}-mcp"])]),
    mutator("mcp-trailing-pattern", MCP, &[Replace(Text, "$", &[":*", ".*"])]),
];
