//! Keeps prompts out of history where a client calls a session by its first words.

/// Enough to tell a prompt from a title that was written about it. Clients cut theirs at different lengths.
const COMPARED_CHARS: usize = 30;

/// Whether a title is the start of a prompt, however the client has spaced and shortened it.
pub fn repeats_prompt(title: &str, prompt: &str) -> bool {
    let letters =
        |text: &str| -> String { text.chars().filter(|c| c.is_alphanumeric()).take(COMPARED_CHARS).collect() };
    letters(prompt).starts_with(&letters(title))
}

#[cfg(test)]
mod tests {
    use super::repeats_prompt;

    #[test]
    fn a_shortened_prompt_is_no_title() {
        let prompt = "Fix the cart,\n  which rounds every total down to whole dollars";
        assert!(repeats_prompt("Fix the cart, which…", prompt));
        assert!(repeats_prompt("Fix the cart, which rounds every total down [more]", prompt));
        assert!(!repeats_prompt("Fix the cart's rounding", prompt));
    }
}
