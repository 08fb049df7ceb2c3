//! Newer models have one tool, `exec`, whose input is JavaScript that calls the others, as in
//! `await tools.exec_command({cmd: "make"})`. Those calls are found in the text, so they are known while they run.

use serde_json::{Map, Value};

/// A call in a script, from just after its opening bracket.
pub struct InnerCall<'a> {
    pub name: &'a str,
    rest: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    /// Without its quotes, and with its escapes.
    Text(&'a str),
    Sign(char),
}

/// What only looks like a call, inside a string or a comment, is passed over.
pub fn calls(script: &str) -> Vec<InnerCall<'_>> {
    let mut calls = Vec::new();
    let mut recent = [Token::Sign(' '); 4];
    let mut rest = script;
    while let Some(token) = next_token(&mut rest) {
        if let [before, Token::Word("tools"), Token::Sign('.'), Token::Word(name)] = recent
            && before != Token::Sign('.')
            && token == Token::Sign('(')
        {
            calls.push(InnerCall { name, rest });
        }
        recent = [recent[1], recent[2], recent[3], token];
    }
    calls
}

impl InnerCall<'_> {
    /// The arguments that are plain strings, as a JSON object, or the string itself where that is the only argument.
    pub fn arguments(&self) -> String {
        let mut members = Map::new();
        let mut recent = [Token::Sign('('); 2];
        let mut rest = self.rest;
        // A bracket of either direction ends the part that is plain enough to read.
        while let Some(token) = next_token(&mut rest).filter(|token| !matches!(token, Token::Sign('(' | ')'))) {
            match (recent, token) {
                ([_, Token::Sign('(')], Token::Text(text)) => return unescaped(text),
                ([Token::Word(key) | Token::Text(key), Token::Sign(':')], Token::Text(text)) => {
                    members.entry(key).or_insert_with(|| unescaped(text).into());
                }
                // A value that is worked out is unknown, which is not the same as missing.
                ([Token::Word(key) | Token::Text(key), Token::Sign(':')], _) => {
                    _ = members.entry(key).or_insert(Value::Null)
                }
                _ => {}
            }
            recent = [recent[1], token];
        }
        Value::Object(members).to_string()
    }
}

fn next_token<'a>(rest: &mut &'a str) -> Option<Token<'a>> {
    loop {
        *rest = rest.trim_start();
        let Some((_, end)) = [("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| rest.starts_with(start)) else {
            break;
        };
        *rest = rest.split_once(end)?.1;
    }
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
    let first = rest.chars().next()?;
    let (token, length) = match first {
        '"' | '\'' | '`' => {
            let mut is_escaped = false;
            let length = rest[1..].find(|c| {
                let is_end = c == first && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                is_end
            })?;
            (Token::Text(&rest[1..=length]), length + 2)
        }
        _ if is_in_word(first) => {
            let length = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
            (Token::Word(&rest[..length]), length)
        }
        _ => (Token::Sign(first), first.len_utf8()),
    };
    *rest = &rest[length..];
    Some(token)
}

/// Most strings of JavaScript are also JSON's. The others are shown as they were written.
fn unescaped(text: &str) -> String {
    serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_real_calls_are_found() {
        let script = r#"// tools.first() isn't called
            const found = await tools.mcp__docs__search({query: 'tax', limit: 3});
            await tools.exec_command({"cmd": "grep \"tools.second(\" ."}); agent.tools.map(f);
            text(await tools.apply_patch(`tools.third()`))"#;
        let found: Vec<_> = calls(script).iter().map(|call| format!("{} {}", call.name, call.arguments())).collect();
        let expected = [
            r#"mcp__docs__search {"limit":null,"query":"tax"}"#,
            r#"exec_command {"cmd":"grep \"tools.second(\" ."}"#,
            "apply_patch tools.third()",
        ];
        assert_eq!(found, expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_gives_only_names(script in r#"(tools\.|[a-cé(){}:'"`\\/*\n ]){0,40}"#) {
            for call in calls(&script) {
                call.arguments();
                prop_assert!(call.name.bytes().all(|byte| byte.is_ascii_alphabetic()));
            }
        }
    }
}
