//! Java's regular expressions, each run by the quickest engine that can.
//!
//! | Pattern | Engine |
//! |---|---|
//! | Plain text | A substring search |
//! | One class of characters, such as `[0-9]+` or `\s` | A table with an entry for each byte |
//! | Anything without look-around, back-references or possessive repeats | Finite automata, and machine code to find the groups |
//! | The rest | Backtracking |

mod machine_code;
mod syntax;
#[cfg(test)]
mod tests;

use std::cell::{OnceCell, RefCell};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::rc::Rc;

use firesteel_types::{Error, Result, runtime};
use foldhash::fast::RandomState;
use lru::LruCache;
use memchr::memmem::Finder;
use regex_automata::util::captures::Captures;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{Anchored, Input, MatchKind, PatternID, meta};
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use self::machine_code::{MOST_TEXT_BYTES, MachineCode};
use self::syntax::{Dialect, translate};

const MOST_KEPT: NonZeroUsize = NonZeroUsize::new(256).unwrap();
const MOST_BACKTRACKING: usize = 50_000_000;

/// Where each group of a match is. The first is the whole match.
pub(crate) type Groups = Vec<Option<Range<usize>>>;

/// A compiled regular expression.
pub struct Regex {
    pattern: String,
    /// None if it needs backtracking.
    searcher: Option<Searcher>,
    /// Whether it has a `$`. That also matches before a final line break, which takes look-ahead.
    has_dollar: bool,
    /// Whether it is a simple pattern within one group, such as `([0-9]+)`.
    is_one_group: bool,
    backtracker: OnceCell<fancy_regex::Regex>,
}

enum Searcher {
    Text(Box<Finder<'static>>),
    /// Either every character beyond ASCII is a member, or none is.
    Class {
        members: Box<[bool; 256]>,
        repeats: bool,
    },
    Automaton(Box<Automaton>),
}

struct Automaton {
    regex: meta::Regex,
    /// Finds the text that every match starts with, if there is such a text.
    starts: Option<Prefilter>,
    /// Whether every match starts where the text does.
    is_anchored: bool,
    scratch: RefCell<(meta::Cache, Captures)>,
    /// It is dropped once it has given up on a value, since each such value costs all its steps.
    code: RefCell<Option<MachineCode>>,
}

impl Automaton {
    /// Finds the first match with `search`.
    ///
    /// A search that is told where the match starts makes one pass, where another makes up to
    /// three. So it first tries the earliest place at which a match could start.
    #[inline]
    fn search<T>(
        &self,
        text: &str,
        from: usize,
        mut search: impl FnMut(&Input<'_>) -> Option<T>,
    ) -> Option<T> {
        let mut input = Input::new(text).range(from..);
        if let Some(starts) = &self.starts {
            input.set_start(starts.find(text.as_bytes(), input.get_span())?.start);
            if let Some(found) = search(&input.clone().anchored(Anchored::Yes)) {
                return Some(found);
            }
        }
        search(&input)
    }

    /// Fills `groups`, which is empty, with those of the first match if there is one.
    fn find_groups(&self, text: &str, from: usize, groups: &mut Groups) {
        if text.len() - from <= MOST_TEXT_BYTES && self.find_groups_by_code(text, from, groups) {
            return;
        }
        let (cache, captures) = &mut *self.scratch.borrow_mut();
        let found = self.search(text, from, |input| {
            self.regex.search_captures_with(cache, input, captures);
            captures.pattern()
        });
        if found.is_some() {
            let spans = (0..captures.group_len()).map(|group| captures.get_group(group));
            groups.extend(spans.map(|span| span.map(|span| span.range())));
        }
    }

    /// Tries that with the machine code. It gives false if there is none, or if it gives up.
    fn find_groups_by_code(&self, text: &str, from: usize, groups: &mut Groups) -> bool {
        let mut kept_code = self.code.borrow_mut();
        let Some(code) = &mut *kept_code else { return false };
        let cache = &mut self.scratch.borrow_mut().0;
        let outcome = self.search(text, from, |input| {
            let start = match self.is_anchored || input.get_anchored().is_anchored() {
                true => input.start(),
                false => self.regex.search_with(cache, input)?.start(),
            };
            let outcome = code.groups_at(text, start, groups);
            (outcome.is_err() || !groups.is_empty()).then_some(outcome)
        });
        let has_given_up = matches!(outcome, Some(Err(_)));
        if has_given_up {
            *kept_code = None;
        }
        !has_given_up
    }
}

/// Compiles a pattern in Java's syntax. Each thread keeps the last few that it has compiled.
pub fn compile(pattern: &str) -> Result<Rc<Regex>> {
    thread_local! {
        static COMPILED: RefCell<LruCache<String, Rc<Regex>, RandomState>> =
            RefCell::new(LruCache::with_hasher(MOST_KEPT, RandomState::default()));
    }
    COMPILED.with_borrow_mut(|compiled| {
        if let Some(regex) = compiled.get(pattern) {
            return Ok(regex.clone());
        }
        let regex = Rc::new(Regex::new(pattern)?);
        compiled.put(pattern.to_owned(), regex.clone());
        Ok(regex)
    })
}

impl Regex {
    fn new(pattern: &str) -> Result<Self> {
        let translation = translate(pattern, Dialect::Automaton);
        // The automata's parser accepts a few things that Java's refuses, such as `a**`.
        let suits_automata = !translation.needs_backtracking
            && fancy_regex::Expr::parse_tree(&translate(pattern, Dialect::Backtracking).text)
                .is_ok();
        let tree = suits_automata.then(|| regex_syntax::parse(&translation.text).ok()).flatten();
        let within_group = tree.as_ref().and_then(|tree| match tree.kind() {
            HirKind::Capture(group) if group.name.is_none() => Searcher::simple(&group.sub),
            _ => None,
        });
        let regex = Self {
            is_one_group: within_group.is_some(),
            pattern: pattern.to_owned(),
            searcher: within_group.or_else(|| Searcher::new(tree.as_ref()?)),
            has_dollar: translation.has_dollar,
            backtracker: OnceCell::new(),
        };
        if regex.searcher.is_none() {
            regex.backtracker()?;
        }
        Ok(regex)
    }

    fn backtracker(&self) -> Result<&fancy_regex::Regex> {
        if let Some(compiled) = self.backtracker.get() {
            return Ok(compiled);
        }
        let translation = translate(&self.pattern, Dialect::Backtracking);
        let mut builder = fancy_regex::RegexBuilder::new(&translation.text);
        let compiled = builder.backtrack_limit(MOST_BACKTRACKING).build().map_err(|error| {
            runtime!(
                "INVALID_PARAMETER_VALUE.PATTERN",
                "'{}' is not a valid regular expression: {error}.",
                self.pattern
            )
        })?;
        Ok(self.backtracker.get_or_init(|| compiled))
    }

    #[inline]
    fn searcher_for(&self, text: &str) -> Option<&Searcher> {
        let needs_look_ahead = self.has_dollar && text.ends_with(['\n', '\r']);
        self.searcher.as_ref().filter(|_| !needs_look_ahead)
    }

    /// Whether it matches anywhere in `text`. It fails if that takes too much backtracking.
    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self.searcher_for(text) {
            Some(Searcher::Automaton(automaton)) => {
                let (input, cache) =
                    (Input::new(text).earliest(true), &mut automaton.scratch.borrow_mut().0);
                Ok(automaton.regex.search_half_with(cache, &input).is_some())
            }
            Some(searcher) => Ok(searcher.find(text, 0).is_some()),
            None => self.backtracker()?.is_match(text).map_err(gave_up),
        }
    }

    /// The first match that starts at or after the byte `from`.
    #[inline]
    pub(crate) fn find(&self, text: &str, from: usize) -> Result<Option<Range<usize>>> {
        match self.searcher_for(text) {
            Some(searcher) => Ok(searcher.find(text, from)),
            None => {
                let found = self.backtracker()?.find_from_pos(text, from).map_err(gave_up)?;
                Ok(found.map(|found| found.range()))
            }
        }
    }

    /// The same, and it also fills in `groups`, which takes longer.
    pub(crate) fn find_groups(
        &self,
        text: &str,
        from: usize,
        groups: &mut Groups,
    ) -> Result<Option<Range<usize>>> {
        groups.clear();
        match self.searcher_for(text) {
            Some(Searcher::Automaton(automaton)) => automaton.find_groups(text, from, groups),
            Some(searcher) => {
                groups.resize(1 + usize::from(self.is_one_group), searcher.find(text, from));
            }
            None => {
                let found = self.backtracker()?.captures_from_pos(text, from).map_err(gave_up)?;
                let spans = found.iter().flat_map(|captures| captures.iter());
                groups.extend(spans.map(|span| span.map(|span| span.range())));
            }
        }
        Ok(groups.first().cloned().flatten())
    }

    /// The number of the group that has this name.
    pub(crate) fn group_named(&self, name: &str) -> Option<usize> {
        if let Some(Searcher::Automaton(automaton)) = &self.searcher {
            return automaton.regex.group_info().to_index(PatternID::ZERO, name);
        }
        self.backtracker.get()?.capture_names().position(|own| own == Some(name))
    }

    /// Whether the pattern is the empty string.
    pub(crate) fn is_blank(&self) -> bool {
        self.pattern.is_empty()
    }

    /// The one ASCII character that it matches, if that is all it matches.
    pub(crate) fn only_byte(&self) -> Option<u8> {
        let Some(Searcher::Text(finder)) = &self.searcher else { return None };
        if let [byte] = finder.needle() { Some(*byte) } else { None }
    }
}

impl Searcher {
    /// One that needs no automaton, if the pattern is simple enough.
    fn simple(tree: &Hir) -> Option<Self> {
        match tree.kind() {
            HirKind::Literal(text) => Some(Self::Text(Box::new(Finder::new(&text.0).into_owned()))),
            HirKind::Class(_) => Self::of_class(tree, false),
            HirKind::Repetition(Repetition { min: 1, max: None, greedy: true, sub }) => {
                Self::of_class(sub, true)
            }
            _ => None,
        }
    }

    fn new(tree: &Hir) -> Option<Self> {
        Self::simple(tree).or_else(|| {
            let regex = meta::Builder::new().build_from_hir(tree).ok()?;
            let scratch = RefCell::new((regex.create_cache(), regex.create_captures()));
            let is_anchored = tree.properties().look_set_prefix().contains(Look::Start);
            let starts = Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, tree)
                .filter(|starts| starts.is_fast() && !is_anchored);
            let group_count = regex.group_info().group_len(PatternID::ZERO);
            let code = (group_count > 1).then(|| MachineCode::new(tree, group_count)).flatten();
            let automaton = Automaton { regex, starts, is_anchored, scratch, code: code.into() };
            Some(Self::Automaton(Box::new(automaton)))
        })
    }

    fn of_class(tree: &Hir, repeats: bool) -> Option<Self> {
        let mut members = Box::new([false; 256]);
        match tree.kind() {
            HirKind::Literal(text) if text.0.len() == 1 => members[usize::from(text.0[0])] = true,
            HirKind::Class(Class::Unicode(class)) => {
                for range in class.ranges() {
                    let last = match range.end() {
                        end if end.is_ascii() => end as usize,
                        char::MAX if range.start() <= '\u{80}' => u8::MAX.into(),
                        _ => return None,
                    };
                    members[range.start() as usize..=last].fill(true);
                }
            }
            _ => return None,
        }
        Some(Self::Class { members, repeats })
    }

    #[inline]
    fn find(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let bytes = text.as_bytes();
        match self {
            Self::Text(finder) => {
                let start = from + finder.find(&bytes[from..])?;
                Some(start..start + finder.needle().len())
            }
            Self::Class { members, repeats } => {
                let is_member = |byte: &u8| members[usize::from(*byte)];
                let start = from + bytes[from..].iter().position(is_member)?;
                let end = if *repeats {
                    start + bytes[start..].iter().take_while(|byte| is_member(byte)).count()
                } else {
                    text.ceil_char_boundary(start + 1)
                };
                Some(start..end)
            }
            Self::Automaton(automaton) => {
                let cache = &mut automaton.scratch.borrow_mut().0;
                let search = |input: &Input<'_>| automaton.regex.search_with(cache, input);
                Some(automaton.search(text, from, search)?.range())
            }
        }
    }
}

#[cold]
fn gave_up(error: fancy_regex::Error) -> Error {
    runtime!(
        "",
        "A regular expression gave up on a value: {error}. Make its repetitions less ambiguous."
    )
}
