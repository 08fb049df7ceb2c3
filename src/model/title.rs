//! Makes a title of a prompt, for a session that its agent has given none.
//!
//! The prompt is clean text, so each line break has become a space, and a blank line two.

/// What clients write before a plan that the user has approved, in lower case.
const BEFORE_PLAN: [&str; 4] = [
    "implement the following plan:",
    "please implement this plan:",
    "implement this plan:",
    "a previous agent produced the plan below",
];

/// Prompts that clients write themselves, and that say nothing of the session's subject.
const BOILERPLATE: [&str; 5] = [
    "Caveat: The messages below",
    "This session is being continued from a previous conversation",
    "Base directory for this skill:",
    "# AGENTS.md instructions",
    "[Request interrupted",
];

/// How the prompts of Codex's `/review` start, and what to call each. A quoted branch may follow.
const REVIEWS: [(&str, &str); 2] = [
    ("Review the code changes against the base branch '", "Code review against"),
    ("Review the current code changes (staged, unstaged", "Code review of uncommitted changes"),
];

/// Tags whose content is the client's. That of any other tag is the user's.
const CONTEXT_TAGS: [&str; 8] =
    ["system", "ide_", "local-command", "environment", "image", "current_datetime", "user_info", "session_context"];

/// `None` if the prompt has no words of its own, so that a later one has to do.
pub fn of(prompt: &str) -> Option<String> {
    let text = without_markup(prompt);
    if BOILERPLATE.iter().any(|start| text.starts_with(start)) {
        return None;
    }
    let title = review(text).or_else(|| command(text)).unwrap_or_else(|| shortened(heading(text).unwrap_or(text)));
    title.contains(char::is_alphanumeric).then_some(title)
}

/// Without the tags and the stand-ins for attachments that a prompt opens with.
fn without_markup(prompt: &str) -> &str {
    let mut rest = prompt.trim();
    while let Some(after) = after_tag(rest).or_else(|| after_attachment(rest)) {
        rest = after.trim();
    }
    rest
}

fn after_tag(text: &str) -> Option<&str> {
    let (tag, after) = text.strip_prefix('<')?.split_once('>')?;
    let name = tag.split(' ').next().filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/'))?;
    let is_context = CONTEXT_TAGS.iter().any(|start| name.starts_with(start));
    Some(match after.split_once(&format!("</{name}>")) {
        Some((_, later)) if is_context => later,
        Some((inside, _)) => inside,
        // Only the start of a long prompt is kept, so the end of the context may be missing.
        None if is_context && name != "image" => "",
        None => after,
    })
}

/// Such as `[Image #1]` or `[Pasted text #2 +40 lines]`.
fn after_attachment(text: &str) -> Option<&str> {
    let (inside, after) = text.strip_prefix('[')?.split_once(']')?;
    ["Image", "image", "Pasted "].iter().any(|start| inside.starts_with(start)).then_some(after)
}

fn review(text: &str) -> Option<String> {
    let (start, name) = REVIEWS.iter().find(|(start, _)| text.starts_with(start))?;
    let branch = text[start.len()..].split('\'').next().filter(|_| start.ends_with('\''));
    Some(branch.map_or_else(|| (*name).into(), |branch| format!("{name} {branch}")))
}

/// A slash command's argument comes first, because many sessions share the command, and a narrow column cuts the end.
fn command(text: &str) -> Option<String> {
    let (name, argument) = text.strip_prefix('/')?.split_once(' ').filter(|(name, _)| !name.contains('/'))?;
    Some(format!("{} (/{name})", Some(shortened(without_markup(argument))).filter(|words| !words.is_empty())?))
}

/// The first heading of a plan, or of a prompt that opens with one.
fn heading(text: &str) -> Option<&str> {
    let opens_with = |start: &&&str| text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    let plan = BEFORE_PLAN.iter().find(opens_with).map(|start| text[start.len()..].trim_start());
    let document = plan.or(text.starts_with('#').then_some(text))?;
    let mut sections = document.split("# ").skip(1).map(|section| section.trim_end_matches(['#', ' ']));
    let Some(first) = sections.next() else { return plan };
    let (heading, body) = first.split_once("  ").unwrap_or((first, ""));
    // A heading that every plan could have says less than the words below it.
    if ["Plan", "Implementation Plan", "Context", "Summary", "Overview", "Goal", "Task"].contains(&heading) {
        let below = || sections.next().map(|next| next.split_once("  ").map_or(next, |(_, body)| body));
        return Some(body).filter(|body| !body.is_empty()).or_else(below);
    }
    Some(["Plan: ", "Implementation Plan: "].iter().find_map(|label| heading.strip_prefix(label)).unwrap_or(heading))
}

/// With single spaces, and with only the telling part of each path and link.
fn shortened(text: &str) -> String {
    text.split_whitespace().map(short_word).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn short_word(word: &str) -> String {
    if let Some(link) = word.strip_prefix("https://").or_else(|| word.strip_prefix("http://")) {
        return match link.split(['/', '#', '?']).collect::<Vec<_>>()[..] {
            ["github.com", _, repository, "issues" | "pull", number, ..] => format!("{repository}#{number}"),
            _ => link.into(),
        };
    }
    match word.rsplit_once('/') {
        Some((folders, file)) if file.contains('.') && (folders.contains('/') || file.ends_with(".md")) => {
            // Plans and posts are often named after their date.
            let is_date = |start: &str| start.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
            let dated = file.split_at_checked("2026-03-21-".len()).filter(|(start, _)| is_date(start));
            dated.map_or(file, |(_, name)| name).into()
        }
        _ => word.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::model::text;

    #[test]
    fn a_title_is_what_the_prompt_is_about() {
        for (prompt, title) in [
            ("Fix the cart,\n  which rounds down", Some("Fix the cart, which rounds down")),
            (
                "Implement the following plan:\n\n# Plan: Round totals\n\n## Context\n\nThey are cut.",
                Some("Round totals"),
            ),
            ("PLEASE IMPLEMENT THIS PLAN:\n# Round totals\n## Summary", Some("Round totals")),
            ("Implement the following plan:\n\n# Plan\n\n## Context\n\nTotals are cut.", Some("Totals are cut.")),
            ("Implement the following plan:\n\nRound totals.", Some("Round totals.")),
            ("/shop:build docs/plans/2026-03-21-coupons.md", Some("coupons.md (/shop:build)")),
            ("/init", Some("/init")),
            ("/etc/hosts is wrong", Some("/etc/hosts is wrong")),
            ("https://github.com/acme/shop/issues/7#issuecomment-1 fix it", Some("shop#7 fix it")),
            ("Review the code changes against the base branch 'main'. The merge", Some("Code review against main")),
            ("[Image #1] [Image #2] Why is it red?", Some("Why is it red?")),
            ("<image name=[Image #1]></image>Why is it red?", Some("Why is it red?")),
            ("<system-reminder>Be brief.</system-reminder><task>\nAdd coupons\n</task>", Some("Add coupons")),
            ("#12 is back, and 1 < 2 > 0", Some("#12 is back, and 1 < 2 > 0")),
            ("[Image: source: /tmp/a.png]", None),
            ("<environment_context>cut short", None),
            ("Caveat: The messages below were generated by the user", None),
            ("", None),
        ] {
            assert_eq!(of(&text::clean(prompt)).as_deref(), title, "{prompt}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn any_prompt_gives_words_or_nothing(prompt in "(<|>|/|# |\\[Image|]| |é|a|1|\\.md|https://|Implement this plan:){0,20}") {
            prop_assert!(of(&prompt).is_none_or(|title| title == title.trim() && !title.is_empty()));
        }
    }
}
