//! Spells a command for the user's shell. Its words come from logs, and must stay words.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Posix,
    PowerShell,
    Cmd,
}

impl Shell {
    /// Windows sets `PSModulePath` for every program. Git Bash adds `SHELL`, and cmd adds `PROMPT`.
    pub fn of<'a>(has_variable: impl Fn(&'a str) -> bool) -> Self {
        if has_variable("SHELL") || !has_variable("PSModulePath") {
            Self::Posix
        } else if has_variable("PROMPT") {
            Self::Cmd
        } else {
            Self::PowerShell
        }
    }

    /// A line that runs a real program, not a batch file, with words that can hold spaces and quotes.
    pub fn join(self, words: &[String]) -> Option<String> {
        let quoted = |quote: fn(&str) -> String| words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        match self {
            Self::Posix => shlex::try_join(words.iter().map(String::as_str)).ok(),
            // Neither hands a double quote to a program unharmed.
            _ if words.iter().any(|word| word.contains(['"', '%', '!'])) => None,
            Self::PowerShell => Some(format!("& {}", quoted(powershell_quoted))),
            Self::Cmd => Some(quoted(|word| format!("\"{word}\""))),
        }
    }

    /// A line that runs a command in a folder, and not at all if it cannot go there. `None` if a word cannot be quoted.
    pub fn run_in(self, folder: Option<&str>, words: &[&str]) -> Option<String> {
        // Agents are installed as batch files on Windows, and those expand their arguments again whatever the quotes.
        let is_plain = |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:=/".contains(c));
        let command = match self {
            Self::Posix => shlex::try_join(words.iter().copied()).ok()?,
            Self::PowerShell | Self::Cmd => words.iter().all(is_plain).then(|| words.join(" "))?,
        };
        let Some(folder) = folder.map(|path| path.trim_prefix(r"\\?\")) else { return Some(command) };
        Some(match self {
            Self::Posix => format!("cd {} && {command}", shlex::try_quote(folder).ok()?),
            Self::PowerShell => {
                // Windows PowerShell has no `&&`.
                format!("Set-Location -LiteralPath {}; if ($?) {{ {command} }}", powershell_quoted(folder))
            }
            Self::Cmd if folder.contains(['"', '%', '!']) => return None,
            Self::Cmd => format!("cd /d \"{folder}\" && {command}"),
        })
    }
}

/// PowerShell takes curly quotes for quotes too.
fn powershell_quoted(word: &str) -> String {
    let doubled = |c| std::iter::repeat_n(c, if matches!(c, '\'' | '\u{2018}'..='\u{201b}') { 2 } else { 1 });
    format!("'{}'", word.chars().flat_map(doubled).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shell_gets_a_line_that_it_takes() {
        let line = |variables: &[&str], folder, id| {
            Shell::of(|name| variables.contains(&name)).run_in(Some(folder), &["codex", "resume", id])
        };
        assert_eq!(line(&[], "/my shop", "a").unwrap(), "cd '/my shop' && codex resume a");
        assert_eq!(line(&["PSModulePath", "SHELL"], "/shop", "a").unwrap(), "cd /shop && codex resume a");
        assert_eq!(
            line(&["PSModulePath"], r"\\?\D:\it's ’$x", "a").unwrap(),
            r"Set-Location -LiteralPath 'D:\it''s ’’$x'; if ($?) { codex resume a }"
        );
        assert_eq!(line(&["PSModulePath", "PROMPT"], r"D:\a&b", "a").unwrap(), r#"cd /d "D:\a&b" && codex resume a"#);
        assert_eq!(line(&["PSModulePath", "PROMPT"], r"D:\%PATH%", "a"), None);
        assert_eq!(line(&["PSModulePath"], r"D:\shop", "a&b"), None);
    }
}
