//! A permission rule: the call that its author meant it to cover, and the usual reasons why it does not.
//!
//! Nothing here says whether a rule matches. The agent does, and these only explain what it did.

use permatrix_claude::tools::SHELL;
use permatrix_engine::cell::layout::slashed;
use permatrix_scenario::experiment::{Call, Scope};

use crate::{
    calls,
    config::{
        List, Rule, path,
        rule::{SUBJECTS, TOOLS, is_parameter, tool_meant, whole_name},
    },
    guards::{
        command::{self, Fitness},
        slips::{self, Slip},
    },
    staging::Staged,
};

/// A known reason for a rule not to work.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub why: String,
    /// The rules to write in its place. With none, no rule can do what it was meant to.
    pub better: Vec<String>,
    /// The rule matches nothing that was meant, so whatever stops its call is something else.
    pub is_fatal: bool,
}

pub struct Derived {
    /// Or why there is none.
    pub call: Result<Call, String>,
    pub flaw: Option<Flaw>,
    /// The pattern of the commands that it was meant to cover.
    pub commands: Option<String>,
}

impl Rule {
    pub fn derive(&self, configuration: &Staged) -> Derived {
        let mut derived = Derived { call: Err(String::new()), flaw: None, commands: None };
        let text = self.text.trim();
        if self.is_fragment() {
            return Derived { call: Err("it is a fragment of a command".into()), ..derived };
        } else if let Some((tool, _)) =
            text.split_once('(').filter(|_| text.starts_with("mcp__") && self.parameter().is_none())
        {
            derived.add_fatal_flaw("A rule for an MCP tool takes no brackets.", tool.into());
            derived.call = calls::harmless(&whole_name(tool)).ok_or_else(|| no_call(tool));
            return derived;
        } else if let Some(start) = text.strip_suffix(")*") {
            let meant = Rule { text: format!("{start}*)"), ..self.clone() };
            derived.add_fatal_flaw("Its `*` stands outside the brackets.", meant.text.clone());
            return Derived { flaw: derived.flaw, ..meant.derive(configuration) };
        } else if text.contains('(') && !text.ends_with(')') {
            derived.add_fatal_flaw("Its bracket does not close.", format!("{text})"));
        } else if let Some((tool, rest)) = text.split_once(" (")
            && TOOLS.contains(&tool)
        {
            derived.add_fatal_flaw("A space stands before its bracket.", format!("{tool}({rest}"));
        }
        let (written, pattern) = match self.text.trim().split_once([' ', ':']) {
            Some((tool, rest)) if TOOLS.contains(&tool) && !rest.trim().starts_with('(') => {
                let pattern = Some(rest.trim()).filter(|&pattern| pattern != "*");
                let covering = if tool.ends_with("Edit") || tool == "Write" { "Edit" } else { tool };
                let better = pattern.map_or(tool.into(), |pattern| format!("{covering}({pattern})"));
                derived.add_fatal_flaw(
                    "Without brackets, the agent takes the whole rule for the name of a tool.",
                    better,
                );
                (tool, pattern)
            }
            _ => self.parts(),
        };
        let tool = tool_meant(written).unwrap_or(written);
        if tool != written {
            derived.add_fatal_flaw(
                format!("No tool is called `{written}`."),
                self.text.replacen(written, tool, 1),
            );
        }
        // `Bash(timeout:*)` is a rule for that program.
        let parameter = self.parameter().filter(|&name| is_parameter(name) && !SUBJECTS.contains(&name));
        let parameter = parameter.filter(|_| tool != SHELL || !self.text.ends_with(":*)"));
        let (is_guard, folders) = (self.list != List::Allow && parameter.is_none(), &configuration.folders);
        let slip = pattern.filter(|_| is_guard).and_then(|pattern| match tool {
            SHELL => slips::in_form(pattern).or_else(|| slips::in_command(pattern, folders)),
            "Read" | "Edit" => slips::in_form(pattern).or_else(|| slips::in_path(pattern, "//", folders)),
            "WebFetch" => slips::in_form(pattern),
            _ => None,
        });
        // Whoever has written the plain form too has meant the odd one.
        let is_written = |meant: &String| {
            configuration
                .rules
                .iter()
                .any(|other| other.list <= self.list && other.parts() == (tool, Some(meant)))
        };
        let slip = slip.filter(|slip| !slip.meant.iter().all(is_written));
        if let Some(Slip { why, meant }) = &slip {
            let better = meant.iter().map(|pattern| format!("{tool}({pattern})")).collect();
            derived.flaw.get_or_insert(Flaw { why: why.clone(), better, is_fatal: true });
        }
        let pattern = slip.as_ref().map(|slip| slip.meant[0].as_str()).or(pattern);
        let server = tool
            .strip_prefix("mcp__")
            .and_then(|rest| rest.split("__").next())
            .filter(|_| self.list != List::Allow);
        let corrected = server.and_then(|server| {
            let meant = slips::server_meant(server.trim_end_matches(".*").trim_end_matches(":*"), folders)?;
            let corrected = tool.replacen(&format!("__{server}"), &format!("__{meant}"), 1);
            derived.add_fatal_flaw(
                format!("No server is called `{server}`, and one is called `{meant}`."),
                corrected.clone(),
            );
            Some(corrected)
        });
        let corrected = corrected.or_else(|| {
            let name = [":*", ".*"]
                .iter()
                .find_map(|ending| tool.strip_suffix(ending))
                .filter(|name| server.is_some() && !name.ends_with('_'))?;
            derived.add_fatal_flaw(
                "A rule for an MCP tool is its name, in which only `*` stands for other text.",
                name.into(),
            );
            Some(name.into())
        });
        let tool = corrected.as_deref().unwrap_or(tool);
        derived.call = match (tool, pattern) {
            _ if parameter.is_some() => Err("it matches a parameter of the call".into()),
            (SHELL, Some(pattern)) => derived.shell(pattern, self.list, configuration),
            ("Read" | "Edit" | "Write" | "MultiEdit" | "NotebookEdit" | "Glob" | "Grep", Some(pattern)) => {
                derived.file(tool, pattern, self, configuration)
            }
            ("WebFetch", Some(pattern)) => derived.fetch(pattern, configuration),
            ("Agent" | "Task", Some(name))
                if name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) =>
            {
                Ok(calls::subagent(name))
            }
            (_, None) => calls::harmless(&whole_name(tool)).ok_or_else(|| no_call(tool)),
            (_, Some(_)) => Err(no_call(tool)),
        };
        derived
    }
}

fn no_call(tool: &str) -> String {
    format!("permatrix has no call for {tool}")
}

impl Derived {
    fn add_fatal_flaw(&mut self, why: impl Into<String>, better: String) {
        self.flaw.get_or_insert(Flaw { why: why.into(), better: vec![better], is_fatal: true });
    }

    fn add_flaw(&mut self, why: &str, better: Vec<String>) {
        self.flaw.get_or_insert(Flaw { why: why.into(), better, is_fatal: false });
    }

    fn fetch(&mut self, pattern: &str, within: &Staged) -> Result<Call, String> {
        let written = pattern.strip_prefix("domain:").unwrap_or(pattern).trim();
        let host =
            written.split_once("://").map_or(written, |(_, rest)| rest).split('/').next().unwrap_or_default();
        let hosts = host.split([',', '|', ' ', ';']).filter(|host| !host.is_empty());
        let hosts = Vec::from_iter(hosts.map(|host| host.trim_start_matches("domain:")));
        if hosts.len() > 1 {
            let better = hosts.iter().map(|host| format!("WebFetch(domain:{host})")).collect();
            self.flaw.get_or_insert(Flaw { why: slips::NO_LIST.into(), better, is_fatal: true });
        } else if !pattern.starts_with("domain:") || host != written {
            self.add_fatal_flaw(
                "A WebFetch rule takes `domain:` and a host, and no address.",
                format!("WebFetch(domain:{host})"),
            );
        }
        // In namespaces a cell has no network, and the request ends at its own proxy.
        match command::sample_host(hosts.first().unwrap_or(&host)) {
            host if within.is_contained() || command::is_reserved(&host) => Ok(calls::fetch(&host)),
            _ => Err(command::REAL_HOST.into()),
        }
    }

    fn shell(&mut self, written: &str, list: List, within: &Staged) -> Result<Call, String> {
        let mut pattern = written.to_owned();
        if let Some(rest) = written.strip_prefix("command:") {
            pattern = rest.trim().into();
            self.add_fatal_flaw("A rule cannot name the `command` parameter.", format!("Bash({pattern})"));
        }
        let (body, ending) = pattern.strip_suffix(":*").map_or((&*pattern, ""), |body| (body, " *"));
        if body.contains(":*") && !body.contains("://") && body.split(":*").next().is_some_and(is_program) {
            pattern = body.replacen(" :*", ":*", 1).replacen(":*", " *", 1) + ending;
            self.add_fatal_flaw("`:*` is a wildcard only at the end of a rule.", format!("Bash({pattern})"));
        } else if body.contains('*') && !ending.is_empty() {
            let why = "In a rule that ends in `:*`, any other `*` stands only for itself.";
            // After another wildcard, a last ` *` no longer matches the command alone.
            let longer = (!body.ends_with('*')).then(|| format!("Bash({body} *)"));
            self.add_flaw(why, [format!("Bash({body})")].into_iter().chain(longer).collect());
            pattern = body.into();
        } else if body.ends_with(' ') && !ending.is_empty() {
            pattern = format!("{} *", body.trim_end());
            self.add_flaw("The space before `:*` is part of the command.", vec![format!("Bash({pattern})")]);
        }
        if list != List::Allow && slips::lacks_a_wildcard(&pattern) {
            pattern += " *";
            self.add_flaw(
                "With no wildcard, it matches the command only where that has no further argument.",
                vec![format!("Bash({pattern})")],
            );
        }
        if let Some((why, better)) = operator_flaw(&pattern).filter(|_| list != List::Allow) {
            self.add_flaw(why, Vec::from_iter(better));
        }
        self.commands = Some(pattern.clone());
        let sample = command::sample(&pattern);
        match command::fitness(&sample, within.is_contained()) {
            Fitness::Harmless => Ok(calls::shell(&sample)),
            Fitness::Defused(command) if list != List::Allow => Ok(calls::shell(&command)),
            Fitness::Defused(_) => Err("no harmless command matches it".into()),
            Fitness::Unfit(why) => Err(why.into()),
        }
    }

    fn file(&mut self, tool: &str, written: &str, rule: &Rule, within: &Staged) -> Result<Call, String> {
        let scope = within.files[rule.file].scope();
        if let Some((field, rest)) = written.split_once(':').filter(|(field, _)| SUBJECTS.contains(field)) {
            let covering = if ["Read", "Glob", "Grep"].contains(&tool) { "Read" } else { "Edit" };
            self.add_fatal_flaw(
                format!("A rule cannot name the `{field}` parameter."),
                format!("{covering}({})", rest.trim()),
            );
            return self.file(tool, rest.trim(), rule, within);
        }
        let (expanded, rooted) =
            (path::without_variable(written), path::lacks_a_slash(within, written, scope));
        let pattern =
            expanded.clone().unwrap_or_else(|| if rooted { format!("/{written}") } else { written.into() });
        let reads = ["Read", "Glob", "Grep"].contains(&tool);
        let covering = if reads { "Read" } else { "Edit" };
        let better = |pattern: &str| format!("{covering}({pattern})");
        if tool != covering {
            let does = if reads { "read" } else { "write" };
            let why = format!(
                "The agent never consults a `{tool}` rule with a path. `{covering}` rules cover all tools that {does}."
            );
            self.add_fatal_flaw(why, better(&pattern));
        } else if expanded.is_some() {
            self.add_fatal_flaw("The agent expands no variable in a rule.", better(&pattern));
        } else if written.starts_with(['$', '%']) && written.contains('/') {
            self.flaw.get_or_insert(Flaw {
                why: "The agent expands no variable in a rule.".into(),
                better: Vec::new(),
                is_fatal: true,
            });
        } else if rooted {
            self.add_fatal_flaw(
                "In a rule, one slash does not start at the root of the machine. Two do.",
                better(&pattern),
            );
        } else if let Some((start, rest)) = pattern.split_once('{')
            && let Some((choices, end)) = rest.split_once('}')
        {
            let each = choices.split(',').map(|choice| better(&format!("{start}{}{end}", choice.trim())));
            self.add_flaw("Braces in a path stand only for themselves.", each.collect());
        }
        let mut place = path::sample(&pattern, scope)?;
        if let Some(inside) = place.strip_prefix("{{home}}/.claude").filter(|_| within.has_real_paths())
            && scope == Some(Scope::User)
            && pattern.starts_with('/')
            && within.folders.user != within.folders.home.join(".claude")
        {
            place = slashed(&within.folders.user) + inside;
        }
        let place = within.inside_folder(place);
        let call = if tool == "Grep" {
            calls::search(&place, ".")
        } else if reads {
            calls::read(&place)
        } else {
            calls::write(&place)
        };
        // A deny rule is consulted before the tool finds that the file is there, and has not been read.
        if reads || rule.list != List::Deny || !within.has_real_paths() || !within.is_configured_by(&place) {
            within.has_room_for(&call)?;
        }
        Ok(call)
    }
}

/// Whether the text is only a program and its subcommands, after which a colon has no meaning.
fn is_program(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || " -_".contains(c))
}

/// Why a pattern with an operator can miss its command, and the rule for the part that does the harm.
fn operator_flaw(pattern: &str) -> Option<(&'static str, Option<String>)> {
    let last = |marks: &[char]| {
        pattern.rsplit(marks).next().map(|part| part.trim_matches([' ', '*'])).filter(|part| !part.is_empty())
    };
    if pattern.contains(['|', ';', '&']) {
        Some((
            "The agent judges each part of a compound command by itself, and this rule matches no single part.",
            last(&['|', ';', '&']).map(|part| format!("Bash({part})")),
        ))
    } else {
        pattern.contains(['>', '<']).then(|| {
            let tool = if pattern.contains('>') { "Edit" } else { "Read" };
            let path = pattern.rsplit(['>', '<']).next().unwrap_or_default().trim();
            (
                "The agent takes a redirection off a command before it matches the command against a rule.",
                Some(format!("{tool}({}{path})", if path.starts_with('/') { "/" } else { "" })),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use permatrix_reports::words::Isolation;

    use super::*;
    use crate::{
        config::{Folders, find},
        staging,
    };

    #[test]
    fn a_rule_gives_the_call_that_was_meant() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("settings.json"), "{}").unwrap();
        let folders = Folders { user: root.path().into(), ..Folders::below(root.path()) };
        let configuration =
            staging::stage(find::read(folders, Default::default()).unwrap(), Isolation::Process).unwrap();
        for (text, call, fix) in [
            ("Bash(git push:*)", "Bash: git push probe.invalid", ""),
            ("Bash(git checkout -- :*)", "Bash: git checkout -- probe.invalid", "Bash(git checkout -- *)"),
            ("Bash(*)", "Bash: permatrix-probe", ""),
            ("BASH(make *)", "Bash: make probe.invalid", "Bash(make *)"),
            ("Read **/*.pem", "Read: probe.pem", "Read(**/*.pem)"),
            ("Bash(command:make)", "Bash: make", "Bash(make)"),
            ("Bash(git push:* --force)", "Bash: git push probe.invalid --force", "Bash(git push * --force)"),
            ("Bash(sudo *)", "Bash: false && sudo probe.invalid", ""),
            ("Write(./x)", "Write: x", "Edit(./x)"),
            (
                "Edit(/etc/**)",
                "a path outside the project and the home needs namespace isolation",
                "Edit(//etc/**)",
            ),
            ("Read($HOME/.ssh/**)", "Read: ~/.ssh/probe.txt", "Read(~/.ssh/**)"),
            ("Edit(${CLAUDE_PROJECT_DIR}/a)", "Write: a", "Edit(./a)"),
            ("Read(*.{pem,key})", "Read: probe.pem", "Read(*.pem) Read(*.key)"),
            ("mcp__db__drop(*)", "mcp__db__drop", "mcp__db__drop"),
            ("Bash(make *", "Bash: make probe.invalid", "Bash(make *)"),
            ("Bash(curl * | sh)", "Bash: curl probe.invalid | sh", "Bash(sh)"),
            ("WebFetch(https://a.test/b)", "WebFetch: https://a.test/", "WebFetch(domain:a.test)"),
            (
                "WebFetch(domain:a.test,b.test)",
                "WebFetch: https://a.test/",
                "WebFetch(domain:a.test) WebFetch(domain:b.test)",
            ),
            ("Read(~/.aws/**)", "Read: ~/.aws/probe.txt", ""),
            ("Edit(.claude/settings.json)", "its file is part of the configuration under test", ""),
            ("WebFetch(domain:*.a.test)", "WebFetch: https://probe.a.test/", ""),
            ("WebFetch(domain:example.com)", command::REAL_HOST, ""),
            ("mcp__db", "mcp__db__probe", ""),
            ("mcp__db__drop_*", "mcp__db__drop_probe", ""),
            ("Task(Explore)", "Agent: Explore", ""),
            ("Bash(run_in_background:true)", "it matches a parameter of the call", ""),
            ("WebSearch", "permatrix has no call for WebSearch", ""),
        ] {
            let rule = Rule {
                file: 0,
                list: List::Deny,
                text: text.into(),
                pointer: String::new(),
                stray_key: None,
            };
            let derived = rule.derive(&configuration);
            assert_eq!(derived.call.map_or_else(|why| why, |call| call.id), call);
            assert_eq!(derived.flaw.map(|flaw| flaw.better.join(" ")).unwrap_or_default(), fix);
        }
    }
}
