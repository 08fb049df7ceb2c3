//! Which repository a folder belongs to as far as its path tells, and what to call each repository.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;
use wildmatch::WildMatch;

use super::text::{self, Name};

const SEPARATORS: [char; 2] = ['/', '\\'];

/// One spelling for a Windows path, which programs write as `C:\`, `c:\`, `C:/` or `\\?\C:\`. Other paths stay as they are.
fn one_spelling(path: &str) -> Cow<'_, str> {
    if let Some(share) = path.strip_prefix(r"\\?\UNC\") {
        return format!(r"\\{share}").into();
    }
    let plain = path.strip_prefix(r"\\?\").unwrap_or(path);
    match plain.as_bytes() {
        [b'A'..=b'Z', b':', b'\\', ..] if !plain.contains('/') => plain.into(),
        [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic() => {
            (plain[..1].to_ascii_uppercase() + &plain[1..].replace('/', "\\")).into()
        }
        _ => path.into(),
    }
}

/// The repository that a worktree belongs to, or the folder itself. It works on worktrees that are long gone.
///
/// Where the path only names the repository, as with a manager that keeps all worktrees in a place of its own, the
/// result is that bare name.
pub fn repository(folder: &str) -> &str {
    let folder = Some(folder.trim_end_matches(SEPARATORS)).filter(|rest| !rest.is_empty()).unwrap_or(folder);
    let folder = folder.strip_prefix(r"\\?\").filter(|plain| plain.get(1..2) == Some(":")).unwrap_or(folder);
    let parts: Vec<&str> = folder.split(SEPARATORS).collect();
    let up_to = |count: usize| &folder[..(parts[..count].iter().map(|part| part.len() + 1).sum::<usize>()).max(1) - 1];
    for (index, part) in parts.iter().enumerate().take(parts.len() - 1).skip(1) {
        let (above, below) = (&parts[..index], &parts[index + 1..]);
        let beside = [".worktrees", "-worktrees", "_worktrees"].iter().find_map(|ending| part.strip_suffix(ending));
        // Such as `.claude-worktrees`, which is named after a program and not after a repository beside it.
        let is_programs = *part == ".worktrees" || part.starts_with('.') && beside.is_some();
        match (*part, beside) {
            // It keeps them in a temporary folder, and a task has a worktree for each of its repositories.
            ("worktrees", _) if parts[index - 1].trim_start_matches('.').starts_with("vibe-kanban") => {
                return below.get(1).unwrap_or(&below[0]);
            }
            _ if (is_programs || matches!(*part, "worktrees" | "workspaces")) && is_managers(above, part) => {
                match below {
                    [id, name, ..] if is_id(id) && above.last().is_some_and(|home| home.contains("codex")) => {
                        return name;
                    }
                    [name, _, ..] => return name,
                    _ => {}
                }
            }
            // Such as `.claude/worktrees`.
            ("worktrees", _) if parts[index - 1].starts_with('.') => return up_to(index - 1),
            _ if (is_programs || *part == "worktrees") && !is_home_or_top(above) => return up_to(index),
            (_, Some(name)) if !name.is_empty() => {
                return &folder[..up_to(index).len() + 1 + name.trim_end_matches('_').len()];
            }
            _ => {}
        }
    }
    folder
}

/// Whether a path is where some system keeps a user's home, or the top of a disk.
pub fn is_home(path: &str) -> bool {
    is_home_or_top(&path.trim_end_matches(SEPARATORS).split(SEPARATORS).collect::<Vec<_>>())
}

fn is_home_or_top(parts: &[&str]) -> bool {
    matches!(parts, [_, "home" | "Users", _] | ["", "root"] | ["", "mnt", _, "Users", _] | ["", "var", "home", _] | [_])
}

/// Whether a folder of worktrees lies in a home, or in a program's own folder there, and so in no repository.
fn is_managers(above: &[&str], name: &str) -> bool {
    let Some(home) = (1..=above.len()).rfind(|&length| is_home_or_top(&above[..length])) else { return false };
    match &above[home..] {
        // People keep ordinary projects in a folder called workspaces too.
        [] => name != "workspaces",
        [_, .., ".claude"] => false,
        [program, ..] if program.starts_with('.') || matches!(*program, "Library" | "AppData") => true,
        ["conductor" | "orca" | "superset" | "emdash"] => true,
        [folder] => name != "workspaces" && is_folder_of_projects(folder),
        _ => false,
    }
}

fn is_folder_of_projects(name: &str) -> bool {
    [
        "code",
        "dev",
        "developer",
        "documents",
        "git",
        "github",
        "projects",
        "repos",
        "source",
        "src",
        "work",
        "workspace",
    ]
    .contains(&&*name.to_lowercase())
}

fn is_id(part: &str) -> bool {
    part.len() >= 4 && part.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// The last so many parts of a path, with forward slashes.
fn ending(path: &str, count: usize) -> String {
    let mut parts: Vec<&str> = path.rsplit(SEPARATORS).filter(|part| !part.is_empty()).take(count).collect();
    parts.reverse();
    if parts.is_empty() { path.into() } else { parts.join("/") }
}

/// Whether a path ends with the parts that were typed.
pub fn ends_with(path: &str, typed: &str) -> bool {
    let typed = one_spelling(typed);
    let count = typed.split(SEPARATORS).filter(|part| !part.is_empty()).count();
    count > 0 && ending(&one_spelling(path), count) == ending(&typed, count)
}

/// A repository as reports know it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// The shortest ending of its path that no other has, or a name that the user gave, which others may share.
    pub name: Name,
    /// Its path, or a bare name where no single path is known.
    pub path: Name,
}

/// Names each of the repositories. One that is known only by name joins the one path that ends so.
pub fn name_all(folders: &BTreeSet<Name>) -> HashMap<Name, Project> {
    let spelled = |folder: &Name| match one_spelling(folder) {
        same if same == **folder => folder.clone(),
        other => other.into(),
    };
    let projects = name_distinct(&folders.iter().map(spelled).collect());
    folders.iter().map(|folder| (folder.clone(), projects[&spelled(folder)].clone())).collect()
}

fn name_distinct(folders: &BTreeSet<Name>) -> HashMap<Name, Project> {
    let mut namesakes = HashMap::<&str, Vec<&Name>>::default();
    folders.iter().for_each(|folder| namesakes.entry(text::base_name(folder)).or_default().push(folder));
    let mut projects = HashMap::default();
    for (base_name, alike) in namesakes {
        let (bare, paths): (Vec<&Name>, Vec<&Name>) = alike.into_iter().partition(|folder| ***folder == *base_name);
        let deepest = paths.iter().map(|path| path.split(SEPARATORS).count()).max().unwrap_or(0);
        let mut unnamed = paths.clone();
        for count in 1..=deepest {
            let mut uses = HashMap::<String, usize>::default();
            paths.iter().for_each(|path| *uses.entry(ending(path, count)).or_default() += 1);
            for path in unnamed.extract_if(.., |path| uses[&ending(path, count)] == 1) {
                projects.insert(path.clone(), Project { name: ending(path, count).into(), path: path.clone() });
            }
        }
        projects
            .extend(unnamed.into_iter().map(|path| (path.clone(), Project { name: path.clone(), path: path.clone() })));
        for name in bare {
            let path = if let [only] = paths[..] { only } else { name };
            projects.insert(name.clone(), Project { name: name.clone(), path: path.clone() });
        }
    }
    projects
}

/// The names that the user gave to folders, the most specific pattern first.
#[derive(Clone, Debug, Default)]
pub struct GivenNames(Vec<GivenName>);

#[derive(Clone, Debug)]
pub struct GivenName {
    pub name: Name,
    /// With `*` for any text. One that is no whole path can start at any folder.
    pub pattern: String,
    matcher: WildMatch,
}

impl GivenName {
    pub fn new(name: Name, pattern: &str) -> Self {
        let bounded = bounded(pattern);
        let is_whole = pattern.starts_with(SEPARATORS) || pattern.get(1..2) == Some(":");
        // A pattern takes in whatever lies below a folder that it fits.
        let wild = if is_whole { format!("{bounded}*") } else { format!("*{bounded}*") };
        let ignores_case = cfg!(any(windows, target_os = "macos"));
        let matcher = if ignores_case { WildMatch::new_case_insensitive(&wild) } else { WildMatch::new(&wild) };
        Self { name, pattern: pattern.into(), matcher }
    }

    pub fn fits(&self, path: &str) -> bool {
        self.matcher.matches(&bounded(path))
    }
}

/// With a slash before and after each part, so that a part is only ever matched whole.
fn bounded(path: &str) -> String {
    format!("/{}/", one_spelling(path).trim_matches(SEPARATORS).replace('\\', "/"))
}

impl GivenNames {
    pub fn new(mut all: Vec<GivenName>) -> Self {
        all.sort_by_key(|given| Reverse(bounded(&given.pattern).replace('*', "").len()));
        Self(all)
    }

    pub fn all(&self) -> &[GivenName] {
        &self.0
    }

    pub fn of(&self, path: &str) -> Option<&Name> {
        self.0.iter().find(|given| given.fits(path)).map(|given| &given.name)
    }

    pub fn rename(&self, project: Project) -> Project {
        Project { name: self.of(&project.path).cloned().unwrap_or(project.name), path: project.path }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_layouts_of_worktrees_give_their_repository() {
        for (folder, expected) in [
            ("/home/dev/shop/", "/home/dev/shop"),
            ("/", "/"),
            ("/home/dev/shop/.claude/worktrees/fix/src", "/home/dev/shop"),
            ("/home/dev/shop/.worktrees/1", "/home/dev/shop"),
            ("/srv/code/shop/worktrees/feat/cart", "/srv/code/shop"),
            ("/home/dev/shop.worktrees/coupons", "/home/dev/shop"),
            ("/home/dev/src/shop-worktrees/2", "/home/dev/src/shop"),
            ("C:\\Users\\dev\\shop\\.claude\\worktrees\\fix", "C:\\Users\\dev\\shop"),
            ("/Users/dev/.codex/worktrees/a1f3/shop", "shop"),
            ("/Users/dev/.cursor/worktrees/shop/abc", "shop"),
            ("/Users/dev/worktrees/shop/2026-fix", "shop"),
            ("/Users/dev/code/worktrees/shop/fix", "shop"),
            ("/Users/dev/conductor/workspaces/shop/lisbon", "shop"),
            ("/Users/dev/.cursor/worktrees/2048/abc", "2048"),
            ("/var/tmp/vibe-kanban/worktrees/e421-fix-cart/shop/src", "shop"),
            ("/Users/dev/.claude-worktrees/shop/eager-curie", "shop"),
            ("/Users/dev/shop/.claude-worktrees/eager-curie/src", "/Users/dev/shop"),
            (r"\\?\C:\Users\dev\.codex\worktrees\a1f3\shop", "shop"),
            ("/home/dev/workspaces/acme/api", "/home/dev/workspaces/acme/api"),
            ("/workspaces/shop/web", "/workspaces/shop/web"),
            ("/home/dev/worktrees", "/home/dev/worktrees"),
        ] {
            assert_eq!(repository(folder), expected, "{folder}");
        }
    }

    #[test]
    fn every_spelling_of_a_windows_path_is_one_project() {
        let folders = [r"C:\dev\shop", r"c:\dev\shop", "c:/dev/shop", r"\\?\C:\dev\shop"];
        let projects = name_all(&folders.map(Name::from).into());
        for folder in folders {
            assert_eq!(projects[folder], Project { name: "shop".into(), path: folders[0].into() });
            assert!(ends_with(folders[0], folder));
            assert!(GivenName::new("Shop".into(), folder).fits(folders[0]));
        }
    }

    #[test]
    fn a_name_is_the_shortest_ending_that_no_other_has() {
        let folders = ["/a/acme/api", "/a/globex/api", "/b/globex/api", "api", "/a/shop", "shop"];
        let projects = name_all(&folders.map(Name::from).into());
        let names = folders.map(|folder| &*projects[folder].name);
        assert_eq!(names, ["acme/api", "a/globex/api", "b/globex/api", "api", "shop", "shop"]);
        assert_eq!(&*projects["shop"].path, "/a/shop");
    }
}
