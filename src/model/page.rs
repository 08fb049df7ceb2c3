//! A run of a log's messages, packed to little over half their size. A report's time goes with the memory it touches.

use serde::{Deserialize, Serialize};

use crate::model::calendar::Timestamp;
use crate::model::message::{Key, Marks, Message, Tokens};

/// Messages are copied, summed and stored a page at a time, so that an append redoes little of a large log.
pub const PAGE_MESSAGES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    packed: Vec<Packed>,
    /// In the order of their slots.
    unusual: Vec<Unusual>,
}

/// All there is to say of one call without searches, whose lines differ in nothing but their output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packed {
    pub key: Key,
    pub alias: Key,
    pub at: Timestamp,
    pub origin: u32,
    pub marks: Marks,
    pub tokens: Tokens<u32>,
    pub cache_write_1h: u32,
    pub lines: u32,
    pub first_line_output: u32,
    pub every_line_output: u32,
}

/// The rest of any other message. History stores it field by field.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unusual {
    slot: usize,
    web_searches: u32,
    calls: u32,
    first_line: Tokens<u32>,
    every_line: Tokens,
}

impl Packed {
    fn of(message: &Message) -> Self {
        let Message { key, alias, at, origin, marks, tokens, cache_write_1h, lines, .. } = *message;
        let (first_line_output, every_line_output) = (message.first_line.output, message.every_line.output as u32);
        Self { key, alias, at, origin, marks, tokens, cache_write_1h, lines, first_line_output, every_line_output }
    }

    #[inline]
    fn unpack(&self) -> Message {
        let Self { key, alias, at, origin, marks, tokens, cache_write_1h, lines, .. } = *self;
        let repeated = tokens.map(|count| u64::from(count) * u64::from(lines));
        Message {
            key,
            alias,
            at,
            origin,
            marks,
            tokens,
            cache_write_1h,
            web_searches: 0,
            calls: 1,
            lines,
            first_line: Tokens { output: self.first_line_output, ..tokens },
            every_line: Tokens { output: self.every_line_output.into(), ..repeated },
            prompt_at: None,
        }
    }
}

impl Page {
    /// `None` if the two do not belong together.
    pub fn from_parts(packed: Vec<Packed>, unusual: Vec<Unusual>) -> Option<Self> {
        let slots = unusual.iter().map(|rest| rest.slot).chain([packed.len()]);
        (packed.len() <= PAGE_MESSAGES && slots.is_sorted_by(|one, next| one < next))
            .then_some(Self { packed, unusual })
    }

    pub fn packed(&self) -> &[Packed] {
        &self.packed
    }

    pub fn unusual(&self) -> &[Unusual] {
        &self.unusual
    }

    pub fn message_count(&self) -> usize {
        self.packed.len()
    }

    #[inline]
    pub fn message(&self, slot: usize) -> Message {
        let message = self.packed[slot].unpack();
        match self.unusual_place(slot).map(|place| self.unusual[place]) {
            Ok(Unusual { web_searches, calls, first_line, every_line, .. }) => {
                Message { web_searches, calls, first_line, every_line, ..message }
            }
            Err(_) => message,
        }
    }

    pub fn messages(&self) -> impl Iterator<Item = Message> {
        (0..self.packed.len()).map(|slot| self.message(slot))
    }

    /// Replaces a message, or adds one in the slot after the last.
    pub fn set(&mut self, slot: usize, message: &Message) {
        let (packed, Message { web_searches, calls, first_line, every_line, .. }) = (Packed::of(message), *message);
        match self.packed.get_mut(slot) {
            Some(old) => *old = packed,
            None => self.packed.push(packed),
        }
        let place = self.unusual_place(slot).inspect(|&old| _ = self.unusual.remove(old)).unwrap_or_else(|place| place);
        if packed.unpack() != *message {
            self.unusual.insert(place, Unusual { slot, web_searches, calls, first_line, every_line });
        }
    }

    pub fn extend(&mut self, messages: &[Message]) {
        self.packed.reserve_exact(messages.len());
        messages.iter().for_each(|message| self.set(self.packed.len(), message));
    }

    #[inline]
    fn unusual_place(&self, slot: usize) -> Result<usize, usize> {
        self.unusual.binary_search_by_key(&slot, |rest| rest.slot)
    }
}

impl From<&[Message]> for Page {
    fn from(messages: &[Message]) -> Self {
        let mut page = Self::default();
        page.extend(messages);
        page
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn message() -> impl Strategy<Value = Message> {
        let line = (0..3u64, prop_oneof![0..9u64, Just(u32::MAX.into())], 0..2u32).prop_map(
            |(input, output, web_searches)| {
                let tokens = Tokens { input: input / 2, output, ..Tokens::default() };
                Message { web_searches, ..Message::new(Key(1), Timestamp::default(), tokens).unwrap() }
            },
        );
        prop::collection::vec(line, 1..4).prop_map(|lines| {
            let mut message = lines[0];
            lines[1..].iter().for_each(|line| message.extend(line));
            message
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_page_gives_back_what_was_put_in(changes in prop::collection::vec((0..8usize, message()), 0..30)) {
            let (mut page, mut plain) = (Page::default(), Vec::new());
            for (slot, message) in changes {
                let slot = slot.min(plain.len());
                plain.splice(slot..plain.len().min(slot + 1), [message]);
                page.set(slot, &message);
            }
            prop_assert_eq!(&page.messages().collect::<Vec<_>>(), &plain);
            prop_assert_eq!(page, Page::from(&plain[..]));
        }
    }
}
