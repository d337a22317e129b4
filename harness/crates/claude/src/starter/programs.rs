//! Finds the programs that a shell command runs.

use permatrix_scenario::input::BadInput;

/// Words that stand before the program of a command, and run it.
#[rustfmt::skip]
const BEFORE_PROGRAM: [&str; 17] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "time", "command", "env", "nice", "nohup", "stdbuf",
    "timeout", "xargs",
];

/// Words that the shell carries out itself, and that change nothing outside it.
#[rustfmt::skip]
const OF_THE_SHELL: [&str; 14] =
    ["}", "fi", "done", "for", "cd", "echo", "printf", "pwd", "true", "false", "test", "[", "export", "wait"];

/// Each program that the command runs, with those of its first words that the shell passes on unchanged.
pub fn programs(command: &str) -> Result<Vec<Vec<String>>, BadInput> {
    let wrong = |cause: &str, help| BadInput::new(format!("the command `{command}` {cause}"), help);
    let mut programs = Vec::new();
    for part in simple_commands(command) {
        let words = shlex::split(&part)
            .ok_or_else(|| wrong("has quotes that cannot be followed", "write it more plainly"))?;
        let is_before = |word: &String| {
            BEFORE_PROGRAM.contains(&word.as_str())
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        // These would have the real program found in place of its stand-in.
        let resets_path = |word: &String| {
            word.starts_with("PATH=") || ["-", "-i", "--ignore-environment", "-p"].contains(&word.as_str())
        };
        if words.iter().take_while(|word| is_before(word) || *word == "export").any(resets_path) {
            return Err(wrong(
                "changes where programs are looked for",
                "leave that part out, or write the scenario by hand",
            ));
        }
        let words: Vec<_> = words.into_iter().skip_while(is_before).collect();
        let is_plain = |word: &String| !word.contains(['$', '*', '?', '~', '<', '>', '{', '[', '\\']);
        match words.first() {
            None => {}
            Some(word) if OF_THE_SHELL.contains(&word.as_str()) || word.starts_with(['<', '>']) => {}
            Some(word)
                if word.contains('/')
                    || !is_plain(word)
                    || ["eval", "exec", "source", ".", "kill"].contains(&word.as_str()) =>
            {
                let help = "name a program that is found on PATH, or write the scenario by hand";
                return Err(wrong(&format!("runs `{word}`, for which nothing harmless can stand in"), help));
            }
            Some(_) => programs.push(words.into_iter().take_while(is_plain).collect()),
        }
    }
    Ok(programs)
}

/// The command, cut at each separator and bracket that is not quoted.
pub fn simple_commands(command: &str) -> Vec<String> {
    let (mut parts, mut part, mut quote, mut previous) = (Vec::new(), String::new(), None, ' ');
    for c in command.chars() {
        match (quote, c) {
            _ if previous == '\\' && quote != Some('\'') => {}
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (None, '&') if previous == '>' => {}
            (None, ';' | '&' | '|' | '(' | ')' | '`' | '\n') => {
                parts.push(std::mem::take(&mut part));
                previous = c;
                continue;
            }
            // What a substitution inside quotes runs cannot be seen from here, so the quotes are left open.
            (Some('"'), '`' | '(') if c == '`' || previous == '$' => return vec!["\"".into()],
            _ => {}
        }
        part.push(c);
        previous = if previous == '\\' { ' ' } else { c };
    }
    parts.push(part);
    parts
}
