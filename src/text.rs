//! Many short strings in one allocation.

use serde::{Deserialize, Serialize};

/// A column of strings, laid out as Arrow lays them out so that writing it copies nothing.
///
/// It holds up to 2 GiB of text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Texts {
    text: String,
    offsets: Vec<i32>,
}

impl Default for Texts {
    fn default() -> Self {
        Self { text: String::new(), offsets: vec![0] }
    }
}

impl<S: AsRef<str>> FromIterator<S> for Texts {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let mut texts = Self::default();
        strings.into_iter().for_each(|text| texts.push(text.as_ref()));
        texts
    }
}

impl Texts {
    /// No strings, with room for as many as `other` holds.
    pub fn with_room_for(other: &Self) -> Self {
        let mut offsets = Vec::with_capacity(other.offsets.len());
        offsets.push(0);
        Self { text: String::with_capacity(other.text.len() + other.text.len() / 8), offsets }
    }

    /// Appends a string.
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.offsets.push(i32::try_from(self.text.len()).expect("a column holds under 2 GiB of text"));
    }

    /// Appends all of `others`.
    pub fn append(&mut self, others: &Self) {
        let start = self.text.len() as i32;
        self.text.push_str(&others.text);
        assert!(i32::try_from(self.text.len()).is_ok(), "a column holds under 2 GiB of text");
        self.offsets.extend(others.offsets[1..].iter().map(|offset| start + offset));
    }

    /// The string at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> &str {
        &self.text[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// The strings, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.offsets.len() - 1).map(|index| self.get(index))
    }

    /// The strings end to end.
    pub fn as_joined(&self) -> &str {
        &self.text
    }

    /// The memory that the strings take.
    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.offsets[..])
    }

    /// The strings end to end, and where each starts, followed by where the last ends.
    pub fn into_parts(self) -> (String, Vec<i32>) {
        (self.text, self.offsets)
    }
}
