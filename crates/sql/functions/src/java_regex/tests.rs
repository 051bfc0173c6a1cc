//! Machine code must find the groups that automata do, and leave to them what it cannot do quickly.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{Automaton, Groups, Regex, Searcher};

const ATOMS: [&str; 14] =
    ["a", "b", "ab", "é", "😀", ".", "[ab]", "[^a]", r"\w", r"\s", r"\b", "^", "$", "(?i:É)"];
const REPEATS: [&str; 11] = ["", "", "", "?", "*", "+", "??", "*?", "+?", "{1,2}", "{0}"];

fn random_pattern(random: &mut StdRng, depth: usize) -> String {
    let mut part = || random_pattern(random, depth - 1);
    let body = match depth {
        0 => ATOMS.choose(random).unwrap().to_string(),
        _ => {
            let parts = [part(), part()];
            parts.join(["", "", "|"].choose(random).unwrap())
        }
    };
    let opening = ["(", "(?:"].choose(random).unwrap();
    format!("{opening}{body}){}", REPEATS.choose(random).unwrap())
}

fn automaton_of(regex: &Regex) -> Option<&Automaton> {
    match &regex.searcher {
        Some(Searcher::Automaton(automaton)) => Some(automaton),
        _ => None,
    }
}

fn has_code(regex: &Regex) -> bool {
    automaton_of(regex).is_some_and(|automaton| automaton.code.borrow().is_some())
}

fn groups_of(regex: &Regex, text: &str, from: usize) -> Groups {
    let mut groups = Groups::new();
    regex.find_groups(text, from, &mut groups).unwrap();
    groups
}

#[test]
fn code_and_automata_find_the_same_groups() {
    let random = &mut StdRng::seed_from_u64(1);
    let mut compared_patterns = 0;
    for round in 0..1500 {
        let pattern = random_pattern(random, 1 + round % 3);
        let Some(coded) = Regex::new(&pattern).ok().filter(has_code) else { continue };
        let plain = Regex::new(&pattern).unwrap();
        automaton_of(&plain).unwrap().code.take();
        for _ in 0..20 {
            let length = random.random_range(0..8);
            let letter = |_| ['a', 'a', 'b', 'é', '😀', ' '].choose(random).unwrap();
            let text: String = (0..length).map(letter).collect();
            let from = text.floor_char_boundary(random.random_range(0..3));
            let [found, expected] = [&coded, &plain].map(|regex| groups_of(regex, &text, from));
            assert_eq!(found, expected, "{pattern} in {text:?} from {from}");
        }
        compared_patterns += 1;
    }
    assert!(compared_patterns > 300, "{compared_patterns}");
}

#[test]
fn an_ambiguous_pattern_is_left_to_automata() {
    let regex = Regex::new("^(?:(a|aa)+b|(a+)c)").unwrap();
    assert!(has_code(&regex));
    let text = "a".repeat(100) + "c";
    assert_eq!(groups_of(&regex, &text, 0), [Some(0..101), None, Some(0..100)]);
    assert!(!has_code(&regex));
}
