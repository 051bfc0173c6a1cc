//! Picks values out of JSON text by their paths. One pass over a document serves any number of them.

use super::names::{FieldCursor, FieldNames};
use super::scanner::{Input, Leniency, Lexed};
use super::standard::unwanted_from;
use super::tokens::{Token, Tokens};
use super::writer::copy_value;
use crate::formats::column::ColumnBuilder;
use crate::formats::tree::PathStep;

/// Which value counts if an object has a field twice. A null never does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeats {
    /// As in `get_json_object`.
    FirstWins,
    /// As in `json_tuple`.
    LastWins,
}

/// Some paths, merged where they start alike.
pub(crate) struct PathSet {
    root: Node,
    search: Search,
}

/// Where some of the paths have got to.
#[derive(Default)]
struct Node {
    /// The paths that end here.
    ends: Vec<usize>,
    fields: Vec<(String, Node)>,
    /// Numbers `fields` by position. It is made when the first object is met.
    names: Option<FieldNames>,
    /// A position of `None` stands for every element.
    elements: Vec<(Option<usize>, Node)>,
    /// The number of the last object in which this field had a value.
    last_object: u64,
}

struct Search {
    repeats: Repeats,
    /// For each path, what it has found in the current document.
    found: Vec<Found>,
    objects: u64,
}

#[derive(Default)]
struct Found {
    /// With a wildcard, strings keep their quotes, and several values make an array.
    has_wildcard: bool,
    count: usize,
    /// The values, with commas between them.
    text: Vec<u8>,
}

fn child<K: PartialEq>(children: &mut Vec<(K, Node)>, key: K) -> &mut Node {
    let position = children.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
        children.push((key, Node::default()));
        children.len() - 1
    });
    &mut children[position].1
}

impl PathSet {
    /// A path of `None` never finds anything.
    pub(crate) fn new(
        paths: impl Iterator<Item = Option<Vec<PathStep>>>,
        repeats: Repeats,
    ) -> Self {
        let mut root = Node::default();
        let mut found = Vec::new();
        for (number, steps) in paths.enumerate() {
            found.push(Found::default());
            let Some(steps) = steps else { continue };
            let mut node = &mut root;
            for step in steps {
                found[number].has_wildcard |= matches!(step, PathStep::Each);
                node = match step {
                    PathStep::Field(name) => child(&mut node.fields, name),
                    PathStep::Index(position) => child(&mut node.elements, Some(position)),
                    PathStep::Each => child(&mut node.elements, None),
                };
            }
            node.ends.push(number);
        }
        Self { root, search: Search { repeats, found, objects: 0 } }
    }

    /// Appends what each path finds in a document to its column of text. All are null if any of
    /// the document is malformed.
    #[inline]
    pub(crate) fn extract(&mut self, document: &str, columns: &mut [ColumnBuilder]) {
        let mut tokens = Tokens::new(document, Leniency::of_functions(), Input::Characters);
        let is_json = matches!(tokens.advance(), Ok(Some(_)))
            && self.search.visit(&mut tokens, &mut self.root).is_ok();
        for (found, column) in self.search.found.iter_mut().zip(columns) {
            match if is_json { found.count } else { 0 } {
                0 => column.push_null(),
                1 => column.push_bytes(&found.text),
                _ => column.push_bytes(&[b"[", &found.text[..], b"]"].concat()),
            }
            found.count = 0;
            found.text.clear();
        }
    }
}

impl Search {
    /// Goes through the value that starts at the current token.
    #[inline]
    fn visit(&mut self, tokens: &mut Tokens<'_>, node: &mut Node) -> Lexed<()> {
        if let ([path], [], []) = (&node.ends[..], &node.fields[..], &node.elements[..]) {
            return self.keep(tokens, *path);
        }
        for path in &node.ends {
            self.keep(&mut tokens.clone(), *path)?;
        }
        match tokens.current() {
            Some(Token::StartObject) => tokens.descend(|tokens| self.object(tokens, node)),
            Some(Token::StartArray) => tokens.descend(|tokens| self.array(tokens, node)),
            _ => Ok(()),
        }
    }

    fn object(&mut self, tokens: &mut Tokens<'_>, node: &mut Node) -> Lexed<()> {
        let Node { names, fields, .. } = node;
        let names = names
            .get_or_insert_with(|| FieldNames::wanting(fields.iter().map(|(name, _)| &**name)));
        self.objects += 1;
        let this_object = self.objects;
        let mut cursor = FieldCursor::START;
        let unwanted = unwanted_from(fields.len());
        while let Some(number) = tokens.next_field(names, &mut cursor, unwanted)? {
            match fields.get_mut(number) {
                Some((_, field))
                    if tokens.current() != Some(Token::Null)
                        && (field.last_object != this_object
                            || self.repeats == Repeats::LastWins) =>
                {
                    field.last_object = this_object;
                    self.visit(tokens, field)?;
                }
                _ => tokens.skip_children()?,
            }
        }
        Ok(())
    }

    fn array(&mut self, tokens: &mut Tokens<'_>, node: &mut Node) -> Lexed<()> {
        let mut position = 0;
        while tokens.advance_until(Token::EndArray)? {
            let is_wanted = |wanted: &Option<usize>| wanted.is_none_or(|wanted| wanted == position);
            let mut wanting = node.elements.iter_mut().filter(|(wanted, _)| is_wanted(wanted));
            match wanting.next() {
                Some((_, first)) => {
                    for (_, other) in wanting {
                        self.visit(&mut tokens.clone(), other)?;
                    }
                    self.visit(tokens, first)?;
                }
                None => tokens.skip_children()?,
            }
            position += 1;
        }
        Ok(())
    }

    #[inline]
    fn keep(&mut self, tokens: &mut Tokens<'_>, path: usize) -> Lexed<()> {
        let found = &mut self.found[path];
        if found.has_wildcard {
            found.text.extend((found.count > 0).then_some(b','));
            found.count += 1;
            return copy_value(tokens, &mut found.text);
        }
        found.count = 1;
        found.text.clear();
        match tokens.current() {
            Some(Token::Text) => tokens.append_text(&mut found.text),
            _ => copy_value(tokens, &mut found.text),
        }
    }
}

/// Calls `visit` at the start of each value in the object or array that `start` opens, and counts
/// them. None if the document is anything else.
pub(crate) fn each_item(
    document: &str,
    start: Token,
    mut visit: impl FnMut(&Tokens<'_>),
) -> Option<usize> {
    let mut tokens = Tokens::new(document, Leniency::of_functions(), Input::Characters);
    tokens.advance().ok()?.filter(|first| *first == start)?;
    let mut count = 0;
    while !tokens.advance().ok()??.is_end() {
        visit(&tokens);
        tokens.skip_children().ok()?;
        count += 1;
    }
    Some(count)
}
