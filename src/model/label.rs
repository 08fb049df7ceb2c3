//! The one rule for which of several titles or folders a thread goes by, whether they come from one log, from several,
//! or from imports.

use super::text::{self, Name};

/// A title or folder, and how far to trust it over another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub trust: Trust,
    pub text: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// An export cannot know better than a log on this machine.
    Imported,
    Weak,
    Usual,
    Strong,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The latest wins among those trusted alike, because sessions are renamed.
    Title,
    /// The first wins among those trusted alike, because agents change folder as they work.
    Folder,
}

impl Kind {
    /// Puts a later label in the place of the known one, if it is the better. An empty one says nothing.
    pub fn offer(self, known: &mut Option<Label>, trust: Trust, text: &str) {
        // Imports go by their text alone, so that their order does not matter. A path says more than a bare name.
        let rank = |text| (self == Self::Folder && text::base_name(text) != text, text);
        let is_better = known.as_ref().is_none_or(|old| match trust {
            _ if trust != old.trust => trust > old.trust,
            Trust::Imported => rank(text) > rank(&*old.text),
            _ => self == Self::Title,
        });
        if is_better && !text.is_empty() {
            *known = Some(Label { trust, text: text::name(text) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(kind: Kind, offers: &[(Trust, &str)]) -> Name {
        let mut known = None;
        for (trust, text) in offers {
            kind.offer(&mut known, *trust, text);
        }
        known.unwrap().text
    }

    #[test]
    fn trust_decides_and_then_the_latest_title_or_the_first_folder() {
        let offers = [(Trust::Weak, "a"), (Trust::Usual, "b"), (Trust::Usual, "c"), (Trust::Imported, "/z")];
        assert_eq!(&*chosen(Kind::Title, &offers), "c");
        assert_eq!(&*chosen(Kind::Folder, &offers), "b");
    }

    #[test]
    fn the_order_of_imports_does_not_matter() {
        let mut offers = ["shop", "/home/shop", "blog"].map(|text| (Trust::Imported, text));
        for _ in 0..3 {
            offers.rotate_left(1);
            assert_eq!(&*chosen(Kind::Folder, &offers), "/home/shop");
            assert_eq!(&*chosen(Kind::Title, &offers), "shop");
        }
    }
}
