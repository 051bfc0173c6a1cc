//! Finds a match's groups with machine code that PCRE2 makes, several times sooner than automata do.
//!
//! The pattern is written out from the tree that the automata are built from, so both mean the same.
//! The code backtracks. It is therefore tried at only one place, for a limited number of steps.

use pcre2::bytes::{CaptureLocations, Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use super::Groups;

const MOST_STEPS: usize = 50_000;
/// Each search checks that the rest of its text is UTF-8, which many matches in a long one would repeat.
pub(super) const MOST_TEXT_BYTES: usize = 4096;

pub(super) struct MachineCode {
    regex: Regex,
    places: CaptureLocations,
}

impl MachineCode {
    /// `None` if PCRE2 might find other groups, or if this process may not make code.
    pub(super) fn new(tree: &Hir, group_count: usize) -> Option<Self> {
        let pattern = format!(r"(*LIMIT_MATCH={MOST_STEPS})\G{}", spelled(tree)?);
        let regex = RegexBuilder::new().utf(true).jit(true).build(&pattern).ok()?;
        // The tree lacks a group that is repeated no times, which would shift the others' numbers.
        (regex.captures_len() == group_count)
            .then(|| Self { places: regex.capture_locations(), regex })
    }

    /// Adds the groups of the match that starts at `start`, if one does. It fails if it gives up.
    pub(super) fn groups_at(
        &mut self,
        text: &str,
        start: usize,
        groups: &mut Groups,
    ) -> Result<(), pcre2::Error> {
        if self.regex.captures_read_at(&mut self.places, text.as_bytes(), start)?.is_some() {
            let span = |group| self.places.get(group).map(|(start, end)| start..end);
            groups.extend((0..self.places.len()).map(span));
        }
        Ok(())
    }
}

/// The tree in PCRE2's syntax. The parser has limited its depth.
fn spelled(tree: &Hir) -> Option<String> {
    let each = |parts: &[Hir]| parts.iter().map(spelled).collect::<Option<Vec<String>>>();
    Some(match tree.kind() {
        HirKind::Empty => String::new(),
        HirKind::Literal(text) => str::from_utf8(&text.0).ok()?.chars().map(escaped).collect(),
        HirKind::Class(Class::Unicode(class)) if !class.ranges().is_empty() => {
            let ends = class.iter().map(|range| [range.start(), range.end()].map(escaped));
            format!("[{}]", String::from_iter(ends.map(|ends| ends.join("-"))))
        }
        HirKind::Look(Look::Start) => r"\A".to_owned(),
        HirKind::Look(Look::End) => r"\z".to_owned(),
        HirKind::Look(Look::WordAscii) => r"\b".to_owned(),
        HirKind::Class(_) | HirKind::Look(_) => return None,
        HirKind::Repetition(repetition) => spelled_repetition(repetition)?,
        HirKind::Capture(group) => format!("({})", spelled(&group.sub)?),
        HirKind::Concat(parts) => each(parts)?.concat(),
        HirKind::Alternation(parts) => format!("(?:{})", each(parts)?.join("|")),
    })
}

fn spelled_repetition(Repetition { min, max, greedy, sub }: &Repetition) -> Option<String> {
    // Engines differ on whether a loop ends with a round that matches nothing.
    if sub.properties().minimum_len() == Some(0) && *max != Some(1) {
        return None;
    }
    let max = max.map(|max| max.to_string()).unwrap_or_default();
    let laziness = if *greedy { "" } else { "?" };
    let repeated = spelled(sub)?;
    // PCRE2 has much quicker loops for a bare class than for a group.
    Some(match sub.kind() {
        HirKind::Class(_) => format!("{repeated}{{{min},{max}}}{laziness}"),
        _ => format!("(?:{repeated}){{{min},{max}}}{laziness}"),
    })
}

fn escaped(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}
