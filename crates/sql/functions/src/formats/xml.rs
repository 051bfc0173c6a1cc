//! XML records. Attributes and child elements are both fields.

use std::collections::BTreeMap;

use firesteel_parser::ast::Options;
use firesteel_types::{Field, Result, Type, Value, on_large_stack, runtime, with_stack};
use roxmltree::{Document, Node};

use super::{Chosen, ColumnBuilder, Conventions, Fit, check_options, merge_types};
use crate::Env;

/// The parsers recurse, so a document that is nested more deeply is refused.
const DEEPEST: usize = 1000;
/// Up to this depth, an ordinary stack has room.
const SHALLOW: usize = 50;

/// The options for reading and writing XML.
#[derive(Clone)]
pub struct Xml {
    /// The options that all text formats have.
    pub conventions: Conventions,
    /// The name of the elements that are rows.
    pub row_tag: String,
    attribute_prefix: String,
    value_tag: String,
    null: Option<String>,
    has_attributes: bool,
    infers_types: bool,
}

/// A field's occurrence.
#[derive(Clone)]
enum Part<'a> {
    Text(String),
    Element(Node<'a, 'a>),
}

/// How deeply the elements of `text` nest. What is not well formed is left for the parser to find.
fn depth_of(text: &str) -> usize {
    const NOT_ELEMENTS: [(&str, &str); 3] = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")];
    let mut depth = 0_usize;
    let mut deepest = 0;
    let mut rest = text;
    while let Some((_, tag)) = rest.split_once('<') {
        rest = tag;
        if let Some((start, end)) = NOT_ELEMENTS.iter().find(|(start, _)| tag.starts_with(start)) {
            rest = tag[start.len()..].split_once(end).map_or("", |(_, after)| after);
        } else if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else {
            deepest = deepest.max(depth + 1);
            // No `<` can stand in an attribute, so this has the whole tag.
            depth += usize::from(!closes_itself(tag.split('<').next().unwrap_or(tag)));
        }
    }
    deepest
}

fn closes_itself(tag: &str) -> bool {
    let mut open_quote = None;
    for (at, byte) in tag.bytes().enumerate() {
        match (open_quote, byte) {
            (None, b'>') => return tag[..at].ends_with('/'),
            (None, b'"' | b'\'') => open_quote = Some(byte),
            (Some(quote), _) if quote == byte => open_quote = None,
            _ => {}
        }
    }
    false
}

/// Runs `work`, which recurses along the elements of `text`, on a stack that has room for it.
pub(crate) fn within_depth<R>(text: &str, work: impl FnOnce() -> R) -> Result<R> {
    match depth_of(text) {
        ..=SHALLOW => Ok(with_stack(work)),
        depth if depth <= DEEPEST => Ok(on_large_stack(work)),
        depth => Err(runtime!(
            "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
            "The XML is nested {depth} deep, and the limit is {DEEPEST}. Check it for tags that are not closed."
        )),
    }
}

impl Xml {
    /// Fails for an option that is invalid or not implemented.
    pub fn new(options: &Options, env: &Env) -> Result<Self> {
        check_options("xml", options)?;
        let options = Chosen(options);
        let text = |name, default: &str| options.text(name).unwrap_or(default).to_owned();
        Ok(Self {
            conventions: Conventions::new(options, env)?,
            row_tag: text("rowTag", "ROW"),
            attribute_prefix: text("attributePrefix", "_"),
            value_tag: text("valueTag", "_VALUE"),
            null: options.text("nullValue").map(str::to_owned),
            has_attributes: !options.flag("excludeAttribute", false)?,
            infers_types: options.flag("inferSchema", true)?,
        })
    }

    /// The text of each of a document's rows. One that is not well formed is a single record.
    pub fn records<'a>(&self, document: &'a str) -> Result<Vec<&'a str>> {
        within_depth(document, || self.rows(document).unwrap_or_else(|| vec![document]))
    }

    fn rows<'a>(&self, document: &'a str) -> Option<Vec<&'a str>> {
        let is_row = |node: &Node<'_, '_>| node.tag_name().name() == self.row_tag;
        let parsed = Document::parse(document).ok()?;
        let rows = parsed
            .descendants()
            .filter(|node| is_row(node) && !node.ancestors().skip(1).any(|it| is_row(&it)));
        Some(rows.map(|node| &document[node.range()]).collect())
    }

    fn fields<'a>(&self, node: Node<'a, 'a>) -> BTreeMap<String, Vec<Part<'a>>> {
        let attributes = node.attributes().filter(|_| self.has_attributes).map(|it| {
            (format!("{}{}", self.attribute_prefix, it.name()), Part::Text(it.value().into()))
        });
        let children = node.children().filter_map(|child| match child.text().map(str::trim) {
            _ if child.is_element() => {
                Some((child.tag_name().name().to_owned(), Part::Element(child)))
            }
            Some(text) if child.is_text() && !text.is_empty() => {
                Some((self.value_tag.clone(), Part::Text(text.into())))
            }
            _ => None,
        });
        let mut fields = BTreeMap::<_, Vec<_>>::new();
        attributes
            .chain(children)
            .for_each(|(name, part)| fields.entry(name).or_default().push(part));
        fields
    }

    fn text(&self, part: &Part<'_>) -> Option<String> {
        let text = match part {
            Part::Text(text) => text.clone(),
            Part::Element(node) => node.text().unwrap_or("").trim().to_owned(),
        };
        Some(text).filter(|text| Some(text) != self.null.as_ref())
    }

    /// None if the record is not well formed.
    pub fn record_type(&self, text: &str) -> Result<Option<Type>> {
        within_depth(text, || Some(self.struct_type(Document::parse(text).ok()?.root_element())))
    }

    fn struct_type(&self, node: Node<'_, '_>) -> Type {
        let field = |(name, parts): (String, Vec<Part<'_>>)| {
            let ty = parts
                .iter()
                .fold(Type::Null, |known, it| self.merge(&known, &with_stack(|| self.type_of(it))));
            Field::new(name, if parts.len() > 1 { Type::array(ty, true) } else { ty }, true)
        };
        Type::record(self.fields(node).into_iter().map(field))
    }

    fn type_of(&self, part: &Part<'_>) -> Type {
        match (part, self.text(part)) {
            (Part::Element(node), _)
                if self.fields(*node).keys().any(|name| *name != self.value_tag) =>
            {
                self.struct_type(*node)
            }
            (_, Some(text)) if !text.is_empty() => {
                let candidates =
                    [Type::Long, Type::Double, Type::Boolean, Type::Date, Type::Timestamp];
                let fits = |ty: &Type| {
                    self.infers_types
                        && self.conventions.read(&text, ty).is_some()
                        && (*ty != Type::Date || text.len() <= 10)
                };
                candidates.into_iter().find(fits).unwrap_or(Type::String)
            }
            _ => Type::Null,
        }
    }

    /// An element that repeats anywhere is an array everywhere.
    pub fn merge(&self, a: &Type, b: &Type) -> Type {
        match (a, b) {
            (Type::Array(a, _), Type::Array(b, _)) => Type::array(self.merge(a, b), true),
            (Type::Array(element, _), other) | (other, Type::Array(element, _)) => {
                Type::array(self.merge(element, other), true)
            }
            (Type::Struct(a), Type::Struct(b)) => {
                let mut merged = BTreeMap::new();
                for field in a.iter().chain(b.iter()) {
                    let known = merged.entry(&field.name).or_insert(Type::Null);
                    *known = with_stack(|| self.merge(known, &field.ty));
                }
                Type::record(merged.into_iter().map(|(name, ty)| Field::new(name, ty, true)))
            }
            (whole @ Type::Struct(_), plain) | (plain, whole @ Type::Struct(_))
                if *plain != Type::Null =>
            {
                self.merge(whole, &Type::record([Field::new(&self.value_tag, plain.clone(), true)]))
            }
            _ => merge_types(a, b, &Type::String),
        }
    }

    /// Adds the row of one record. `schema` is the type of `rows`.
    pub fn read(&self, text: &str, schema: &Type, rows: &mut ColumnBuilder) -> Result<Fit> {
        within_depth(text, || {
            let Ok(document) = Document::parse(text) else {
                rows.push_value(Value::List(Vec::new()));
                return Fit::Malformed;
            };
            let mut is_malformed = false;
            let root = [Part::Element(document.root_element())];
            let row = self.convert(&root, schema, &mut is_malformed).into_items();
            rows.push_value(row.into());
            if is_malformed { Fit::Malformed } else { Fit::Whole }
        })
    }

    fn convert(&self, parts: &[Part<'_>], ty: &Type, is_malformed: &mut bool) -> Value {
        match (parts.last(), ty) {
            (None, _) => Value::Null,
            (_, Type::Array(element, _)) => {
                parts.chunks(1).map(|it| self.convert(it, element, is_malformed)).collect()
            }
            (Some(Part::Element(node)), Type::Struct(wanted)) => {
                let fields = self.fields(*node);
                wanted
                    .iter()
                    .map(|it| {
                        self.convert(
                            fields.get(&it.name).map_or(&[], Vec::as_slice),
                            &it.ty,
                            is_malformed,
                        )
                    })
                    .collect()
            }
            (Some(Part::Element(node)), Type::Map(_, values, _)) => self
                .fields(*node)
                .into_iter()
                .map(|(name, parts)| Value::pair(name, self.convert(&parts, values, is_malformed)))
                .collect(),
            (Some(part), _) => {
                let text = self.text(part).filter(|text| !text.is_empty() || *ty == Type::String);
                let value = text.as_ref().and_then(|text| self.conventions.read(text, ty));
                *is_malformed |= text.is_some() && value.is_none();
                value.unwrap_or_default()
            }
        }
    }

    /// Appends an element, or for an array one for each of its values.
    pub fn write(&self, out: &mut String, name: &str, value: &Value, ty: &Type, depth: usize) {
        let escaped = |value: &Value, ty: &Type| {
            let text = if value.is_null() {
                self.null.clone().unwrap_or_default()
            } else {
                self.conventions.write(value, ty)
            };
            text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        };
        let margin = "    ".repeat(depth);
        let fields: Vec<(&str, &Value, &Type)> = match (value, ty) {
            (Value::Null, _) if self.null.is_none() => return,
            (Value::List(items), Type::Array(element, _)) => {
                return items.iter().for_each(|it| self.write(out, name, it, element, depth));
            }
            (Value::List(items), Type::Struct(fields)) => {
                fields.iter().zip(items).map(|(field, it)| (&*field.name, it, &field.ty)).collect()
            }
            (Value::List(entries), Type::Map(_, values, _)) => entries
                .iter()
                .map(|it| (it.items()[0].text().unwrap_or(""), &it.items()[1], &**values))
                .collect(),
            _ => vec![(&self.value_tag, value, ty)],
        };
        let (mut attributes, mut text, mut children) =
            (String::new(), String::new(), String::new());
        for (field, value, ty) in
            fields.into_iter().filter(|(_, value, _)| !value.is_null() || self.null.is_some())
        {
            match field.strip_prefix(&self.attribute_prefix) {
                _ if field == self.value_tag => text += &escaped(value, ty),
                Some(attribute) => {
                    attributes +=
                        &format!(" {attribute}=\"{}\"", escaped(value, ty).replace('"', "&quot;"))
                }
                None => self.write(&mut children, field, value, ty, depth + 1),
            }
        }
        *out += &match (text.is_empty(), children.is_empty()) {
            (true, true) => format!("{margin}<{name}{attributes}/>\n"),
            (_, true) => format!("{margin}<{name}{attributes}>{text}</{name}>\n"),
            _ => format!("{margin}<{name}{attributes}>{text}\n{children}{margin}</{name}>\n"),
        };
    }
}
