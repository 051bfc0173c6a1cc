//! Numbers the names of the fields of like objects, and remembers the order in which they come.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::tokens::Expecting;

/// Names that nobody wants are numbered too, so that the fields around them can be guessed. Keys
/// that are really data never repeat, so there is a limit.
const MOST_UNWANTED_NAMES: usize = 8192;
const LONGEST_REMEMBERED: usize = 256;

/// The names that the objects at one place in a schema have had.
pub(super) struct FieldNames {
    numbers: HashMap<Box<str>, usize>,
    /// One for each [`FieldCursor`].
    guesses: Vec<Option<Guess>>,
    /// How many names may have numbers, if only some are wanted.
    limit: Option<usize>,
}

/// The field that came next, last time.
pub(super) struct Guess {
    pub(super) number: usize,
    /// The state of the tokens in which `spelling` was valid.
    pub(super) expecting: Expecting,
    /// All the text between the end of the previous value and the start of this one.
    pub(super) spelling: SmallVec<[u8; 32]>,
    /// Where the name is in `spelling`.
    pub(super) name_offset: usize,
}

/// Which of an object's fields was read last.
#[derive(Clone, Copy)]
pub(super) struct FieldCursor(usize);

impl FieldCursor {
    pub(super) const START: Self = Self(0);

    #[inline]
    pub(super) fn after(number: usize) -> Self {
        Self(number + 1)
    }
}

impl FieldNames {
    /// Stands for a name that has no number.
    pub(super) const UNKNOWN: usize = usize::MAX;

    /// Numbers every name, in the order in which they first come.
    pub(super) fn any() -> Self {
        Self { numbers: HashMap::default(), guesses: vec![None], limit: None }
    }

    /// Numbers these names by position, and others after them. As in Spark, a name that is given
    /// twice has its last position.
    pub(super) fn wanting<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut wanted = Self::any();
        names.for_each(|name| _ = wanted.add(name));
        Self { limit: Some(wanted.count() + MOST_UNWANTED_NAMES), ..wanted }
    }

    /// The name's number. A new name gets the next, unless there are too many.
    pub(super) fn number(&mut self, name: &str) -> Option<usize> {
        if let Some(number) = self.numbers.get(name) {
            return Some(*number);
        }
        let has_room = |limit| self.count() < limit && name.len() <= LONGEST_REMEMBERED;
        self.limit.is_none_or(has_room).then(|| self.add(name))
    }

    /// Each name with its number, in no order.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, usize)> {
        self.numbers.iter().map(|(name, number)| (&**name, *number))
    }

    #[inline(always)]
    pub(super) fn guess(&self, cursor: FieldCursor) -> Option<&Guess> {
        self.guesses[cursor.0].as_ref()
    }

    /// Remembers what has followed `cursor`.
    pub(super) fn expect(&mut self, cursor: FieldCursor, guess: Guess) {
        if guess.spelling.len() <= LONGEST_REMEMBERED {
            self.guesses[cursor.0] = Some(guess);
        }
    }

    fn count(&self) -> usize {
        self.guesses.len() - 1
    }

    fn add(&mut self, name: &str) -> usize {
        let number = self.count();
        self.numbers.insert(name.into(), number);
        self.guesses.push(None);
        number
    }
}
