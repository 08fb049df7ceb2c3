//! Keeps prompts out of history where a client calls a session by its first words.

/// Enough to tell a prompt from a title that was written about it. Clients cut theirs at different lengths.
const COMPARED_CHARS: usize = 30;

/// Clients space a prompt and shorten it in their own ways.
fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| c.is_alphanumeric()).take(COMPARED_CHARS)
}

/// Whether a title is the start of a prompt.
pub fn repeats_prompt(title: &str, prompt: &str) -> bool {
    let mut prompt = letters(prompt);
    letters(title).all(|letter| prompt.next() == Some(letter))
}

/// The same for clients that never cut a prompt short, so that a few words in common are no proof.
pub fn is_same_opening(title: &str, prompt: &str) -> bool {
    letters(title).eq(letters(prompt))
}

/// What comes before an ending such as `(Branch)` or `(Branch 2)`, if a title has one with this word.
pub fn before_ending<'a>(title: &'a str, word: &str) -> Option<&'a str> {
    let ending = title.strip_suffix(')')?.trim_end_matches(|letter: char| letter.is_ascii_digit()).trim_end();
    let name = ending.strip_suffix(word)?.strip_suffix(" (")?;
    // A branch of a branch can have two.
    Some(name.split(" (Branch").next().unwrap_or(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortened_prompt_is_no_title() {
        let prompt = "Fix the cart,\n  which rounds every total down to whole dollars";
        assert!(repeats_prompt("Fix the cart, which…", prompt));
        assert!(repeats_prompt("Fix the cart, which rounds every total down [more]", prompt));
        assert!(!repeats_prompt("Fix the cart's rounding", prompt));
    }

    #[test]
    fn only_a_clients_ending_marks_a_branch() {
        for title in ["Cart (Branch)", "Cart (Branch 12)", "Cart (Branch) (Branch 2)"] {
            assert_eq!(before_ending(title, "Branch"), Some("Cart"));
        }
        for title in ["Cart (v2)", "(WIP)", "Cart (Branch rules)", "Cart (Branch) later"] {
            assert_eq!(before_ending(title, "Branch"), None);
        }
    }
}
