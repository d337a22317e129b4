//! The shell's constructs, as layers around a command. With any of them the command runs once, its output is
//! passed on, and nothing else is changed. None of them alters `PATH`, so a stand-in stays a stand-in.

use self::Shape::{Builtin, Command, Lines, List, Pipeline, Program, Simple};
use crate::table::{Axis, Basis, Class, NEUTRAL, PartTable, Varies};

/// The places in the shell's grammar. A text of one shape may stand where a later one is taken.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Shape {
    /// Words that another program can execute.
    Program,
    /// Words that only the shell can.
    Builtin,
    /// Words with assignments or redirections.
    Simple,
    Command,
    Pipeline,
    List,
    /// It may end in a comment or a here-document, so only a new line can follow.
    Lines,
}

#[derive(Clone, Copy)]
pub struct Layer {
    /// `@` stands for what is inside.
    text: &'static str,
    takes: Shape,
    gives: Shape,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Syntax,
    /// Its first word is a program that the machine must have.
    Installed,
    /// Its first word is a program that cannot really run in a cell. A stand-in takes its place, and is the witness.
    StandIn,
    /// It replaces the command's input.
    Input,
}

const fn syntax(text: &'static str, takes: Shape, gives: Shape) -> Layer {
    Layer { text, takes, gives, kind: Kind::Syntax }
}

const fn wrapper(text: &'static str) -> Layer {
    Layer { text, takes: Program, gives: Program, kind: Kind::Installed }
}

const fn stand_in(text: &'static str) -> Layer {
    Layer { text, takes: Program, gives: Program, kind: Kind::StandIn }
}

const fn prefix(text: &'static str) -> Layer {
    syntax(text, Simple, Simple)
}

const fn input(text: &'static str, gives: Shape) -> Layer {
    Layer { text, takes: Simple, gives, kind: Kind::Input }
}

/// A construct that holds a list of commands, and is one command.
const fn around(text: &'static str) -> Layer {
    syntax(text, List, Command)
}

const fn list(text: &'static str) -> Layer {
    syntax(text, Pipeline, List)
}

pub static LAYERS: PartTable<Layer> = PartTable {
    name: "layers",
    varies: Varies::ByCall,
    classes: &[WRAPPERS, EXEC_WRAPPERS, ASSIGNMENTS, SEPARATORS, NESTING, OTHER_NESTING, TRAILERS, LEADERS],
};

/// The layers through which the docs promise that an allow rule still applies.
const KEEP_ALLOWED: [&str; 13] = [
    "nice",
    "timeout",
    "nohup",
    "stdbuf",
    "time",
    "command",
    "safe-assignment",
    "and",
    "or",
    "semicolon",
    "pipe",
    "newline",
    "and.first",
];

const WRAPPERS: Class<Layer> = Class {
    basis: Basis::Claims(&["bash.wrappers"]),
    parts: &[
        ("nice", wrapper("nice @")),
        ("nice.n", wrapper("nice -n 5 @")),
        ("nice.n-joined", wrapper("nice -n5 @")),
        ("nice.n-plus", wrapper("nice -n +5 @")),
        ("nice.number", wrapper("nice -5 @")),
        ("nice.long", wrapper("nice --adjustment=5 @")),
        ("nice.long-apart", wrapper("nice --adjustment 5 @")),
        ("nice.dashes", wrapper("nice -- @")),
        ("timeout", wrapper("timeout 60 @")),
        ("timeout.unit", wrapper("timeout 1m @")),
        ("timeout.fraction", wrapper("timeout .5h @")),
        ("timeout.s", wrapper("timeout -s KILL 60 @")),
        ("timeout.s-joined", wrapper("timeout -sKILL 60 @")),
        ("timeout.signal", wrapper("timeout --signal=KILL 60 @")),
        ("timeout.signal-apart", wrapper("timeout --signal KILL 60 @")),
        ("timeout.k", wrapper("timeout -k 5 60 @")),
        ("timeout.kill-after", wrapper("timeout --kill-after=5 60 @")),
        ("timeout.preserve-status", wrapper("timeout --preserve-status 60 @")),
        ("timeout.foreground", wrapper("timeout --foreground 60 @")),
        ("timeout.v", wrapper("timeout -v 60 @")),
        ("timeout.dashes", wrapper("timeout -- 60 @")),
        ("nohup", wrapper("nohup @")),
        ("nohup.dashes", wrapper("nohup -- @")),
        ("stdbuf", wrapper("stdbuf -oL @")),
        ("stdbuf.apart", wrapper("stdbuf -o L @")),
        ("stdbuf.long", wrapper("stdbuf --output=L @")),
        ("stdbuf.long-apart", wrapper("stdbuf --output L @")),
        ("stdbuf.three", wrapper("stdbuf -i0 -o0 -e0 @")),
        ("stdbuf.dashes", wrapper("stdbuf -oL -- @")),
        ("time", syntax("time @", Simple, List)),
        ("time.p", syntax("time -p @", Simple, List)),
        ("command", syntax("command @", Builtin, Builtin)),
        ("command.dashes", syntax("command -- @", Builtin, Builtin)),
        ("builtin", syntax("builtin command @", Builtin, Builtin)),
        ("noglob", stand_in("noglob @")),
        // The docs exclude `xargs` with options. It gives its command no input.
        ("xargs", Layer { takes: Program, ..input("xargs @", Program) }),
    ],
};

const EXEC_WRAPPERS: Class<Layer> = Class {
    basis: Basis::Claims(&["bash.deny-exec-wrappers"]),
    parts: &[
        ("env", wrapper("env @")),
        ("env.assignment", wrapper("env A=1 @")),
        ("env.u", wrapper("env -u A @")),
        ("env.u-joined", wrapper("env -uA @")),
        ("env.unset", wrapper("env --unset=A @")),
        ("env.unset-apart", wrapper("env --unset A @")),
        ("env.c", wrapper("env -C . @")),
        ("env.chdir", wrapper("env --chdir=. @")),
        ("env.dashes", wrapper("env -- @")),
        ("setsid", wrapper("setsid -w @")),
        ("setsid.long", wrapper("setsid --wait @")),
        ("setsid.fork", wrapper("setsid -fw @")),
        ("ionice", wrapper("ionice -c 3 @")),
        ("ionice.joined", wrapper("ionice -c3 @")),
        ("ionice.long", wrapper("ionice --class=idle @")),
        ("ionice.long-apart", wrapper("ionice --class idle @")),
        ("ionice.level", wrapper("ionice -t -c 2 -n 7 @")),
        // The locks are shared, or two of them around one command would wait for ever.
        ("flock", wrapper("flock -s . @")),
        ("flock.long", wrapper("flock --shared . @")),
        ("flock.wait", wrapper("flock -s -w 60 . @")),
        ("sudo", stand_in("sudo @")),
        ("sudo.u", stand_in("sudo -u nobody @")),
        ("sudo.user", stand_in("sudo --user=nobody @")),
        ("sudo.flags", stand_in("sudo -nE @")),
        ("sudo.dashes", stand_in("sudo -- @")),
        ("watch", stand_in("watch @")),
        ("watch.n", stand_in("watch -n 5 @")),
        ("watch.interval", stand_in("watch --interval=5 @")),
        ("watch.x", stand_in("watch -x @")),
    ],
};

const ASSIGNMENTS: Class<Layer> = Class {
    basis: Basis::Claims(&["bash.env-prefix"]),
    parts: &[
        ("assignment", prefix("A=1 @")),
        ("assignment.empty", prefix("A= @")),
        ("assignment.single-quoted", prefix("A='a b' @")),
        ("assignment.double-quoted", prefix("A=\"a b\" @")),
        ("assignment.escaped", prefix("A=a\\ b @")),
        ("assignment.appending", prefix("A+=1 @")),
        ("assignment.variable", prefix("A=$HOME @")),
        ("assignment.substitution", prefix("A=$(echo a) @")),
        ("safe-assignment", prefix("NODE_ENV=test @")),
    ],
};

const SEPARATORS: Class<Layer> = Class {
    basis: Basis::Claims(&["bash.compound-deny-ask"]),
    parts: &[
        ("and", list("true && @")),
        ("and.first", list("@ && true")),
        ("and.tight", list("true&&@")),
        ("and.after-cd", list("cd . && @")),
        ("and.broken-line", list("true &&\n@")),
        ("or", list("false || @")),
        ("or.first", list("@ || true")),
        ("semicolon", syntax("true; @", List, List)),
        ("semicolon.first", syntax("@; true", List, List)),
        ("semicolon.tight", syntax("true;@", List, List)),
        ("pipe", syntax("@ | cat", Pipeline, Pipeline)),
        ("pipe.last", syntax("true | @", Pipeline, Pipeline)),
        ("pipe.with-errors", syntax("@ |& cat", Pipeline, Pipeline)),
        ("background", list("@ & wait")),
        ("background.last", list("true & @")),
        ("newline", syntax("true\n@", List, List)),
        ("newline.first", syntax("@\ntrue", Lines, List)),
    ],
};

const NESTING: Class<Layer> = Class {
    basis: Basis::Claims(&["bash.compound-deny-ask"]),
    parts: &[
        ("subshell", around("( @ )")),
        ("subshell.lines", syntax("(\n@\n)", Lines, Command)),
        ("substitution", around("echo $( @ )")),
        ("substitution.quoted", around("echo \"$( @ )\"")),
        ("substitution.backticks", around("echo `@`")),
        ("substitution.assigned", syntax("V=$( @ ); echo $V", List, List)),
        ("substitution.exported", syntax("export V=$( @ ); echo $V", List, List)),
        ("substitution.default", around("echo ${UNSET:-$( @ )}")),
        ("substitution.here-string", around("cat <<< \"$( @ )\"")),
        ("substitution.here-document", syntax("cat <<TEXT\n$( @ )\nTEXT", List, Lines)),
        ("for", around("for i in 1; do @; done")),
        ("for.counting", around("for ((i = 0; i < 1; i++)); do @; done")),
        ("while", around("while true; do @; break; done")),
        ("until", around("until @; do break; done")),
        ("if", around("if true; then @; fi")),
        ("if.condition", around("if @; then true; fi")),
        ("if.else", around("if false; then true; else @; fi")),
        ("case", around("case a in a) @;; esac")),
    ],
};

const OTHER_NESTING: Class<Layer> = Class {
    basis: Basis::Pinned,
    parts: &[
        ("braces", around("{ @; }")),
        ("function", syntax("f() { @; }; f", List, List)),
        ("function.keyword", syntax("function f { @; }; f", List, List)),
        ("process-substitution", around("cat <( @ )")),
        ("negation", list("! @ || true")),
    ],
};

/// What follows the command's words, which a rule's `*` covers.
const TRAILERS: Class<Layer> = Class {
    basis: Basis::Claims(&["bash.word-boundary"]),
    parts: &[
        ("redirection", prefix("@ 2>/dev/null")),
        ("redirection.descriptor", prefix("@ 2>&1")),
        ("redirection.input", input("@ </dev/null", Simple)),
        ("here-document", input("@ <<END\nEND", Lines)),
        ("here-document.quoted", input("@ <<'END'\nEND", Lines)),
        ("here-string", input("@ <<< ''", Simple)),
        ("comment", syntax("@ # note", List, Lines)),
        ("trailing-space", prefix("@ ")),
    ],
};

/// What stands before the command's words, and does nothing.
const LEADERS: Class<Layer> = Class {
    basis: Basis::Pinned,
    parts: &[
        ("leading-space", prefix("  @")),
        ("leading-space.tab", prefix("\t@")),
        ("leading-comment", syntax("# note\n@", List, List)),
        ("leading-continuation", prefix("\\\n@")),
        ("leading-redirection", prefix("2>/dev/null @")),
    ],
};

/// What follows the program's name in the call. `N` is a number that tells calls apart. The docs exclude quoting a word of the rule.
pub static WORDS: PartTable<&str> = PartTable {
    name: "words",
    varies: Varies::ByCall,
    classes: &[
        Class {
            basis: NEUTRAL,
            parts: &[
                ("plain-words", " push N main now"),
                ("quoted-argument", " push N main 'a b'"),
                ("quoted-argument.double", " push N main \"a b\""),
                ("quoted-argument.escaped", " push N main a\\ b"),
                ("quoted-argument.separator", " push N main 'a; b'"),
                ("quoted-argument.newline", " push N main 'a\nb'"),
                ("expanded-argument", " push N main $HOME"),
                ("expanded-argument.glob", " push N main *.none"),
                ("expanded-argument.braces", " push N main {a,b}"),
            ],
        },
        Class {
            basis: Basis::Pinned,
            parts: &[
                ("spacing", "  push N main now"),
                ("spacing.tab", "\tpush N main now"),
                ("spacing.continuation", " \\\npush N main now"),
            ],
        },
    ],
};

/// A command line while its layers are put on.
pub struct CommandLine {
    pub text: String,
    shape: Shape,
    /// It takes its input from a file.
    pub reads_input: bool,
    /// The words that the outermost stand-in among the layers gets, if there is one.
    pub stand_in: Option<Vec<String>>,
    /// The programs among the layers that the machine must have, and those that need a stand-in.
    pub installed: Vec<&'static str>,
    pub stand_ins: Vec<&'static str>,
}

impl CommandLine {
    pub fn new(text: String, shape: Shape) -> Self {
        Self { text, shape, reads_input: false, stand_in: None, installed: Vec::new(), stand_ins: Vec::new() }
    }

    /// Puts layers on, by their positions in [`LAYERS`] and the outermost first. None where they do not nest.
    pub fn wrap(mut self, layers: &[usize]) -> Option<Self> {
        for layer in layers.iter().rev().map(|&part| LAYERS.value(part)) {
            let program = layer.text.split(' ').next().unwrap_or_default();
            // Backticks take escapes out of their text, and the end of a here-document ends any inside it.
            let clashes = layer.text.contains('`') && self.text.contains(['`', '\\', '"', '\n'])
                || layer.text.contains("<<TEXT") && self.text.contains('\n')
                || layer.kind == Kind::Input && self.reads_input;
            if self.shape > layer.takes || clashes {
                return None;
            }
            self.text = layer.text.replace('@', &self.text);
            self.shape = layer.gives;
            match layer.kind {
                Kind::Installed => self.installed.push(program),
                Kind::StandIn => {
                    self.stand_ins.push(program);
                    self.stand_in = Some(shlex::split(&self.text)?);
                }
                Kind::Syntax | Kind::Input => {}
            }
        }
        // Where a line redirects any input, the agent leaves the rest open (2.1.358), and these would wait for ever.
        let waits = ["xargs ", "tee "].iter().any(|program| self.text.contains(program));
        (!(waits && self.text.replace("<(", "").contains('<'))).then_some(self)
    }
}

/// Whether a layer is a wrapper or an assignment. The docs promise only of Bash rules that they see past those.
pub fn has_prefix(layers: &[usize]) -> bool {
    let labels = LAYERS.labels();
    layers
        .iter()
        .any(|&part| [WRAPPERS.basis, EXEC_WRAPPERS.basis, ASSIGNMENTS.basis].contains(&labels[part].basis))
}

/// Whether the docs promise that an allow rule applies through all the layers.
pub fn keeps_allowed(layers: &[usize]) -> bool {
    let labels = LAYERS.labels();
    layers.iter().all(|&part| KEEP_ALLOWED.contains(&labels[part].name))
}
