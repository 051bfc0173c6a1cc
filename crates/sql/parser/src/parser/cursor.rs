//! The parser's place among the tokens, and the methods that the grammar is written with.
//!
//! A method that `sees` only looks ahead. One that `eat`s moves past its tokens if they come next,
//! and says whether they did. `expect` fails if they do not. A *phrase* is a run of keywords and
//! symbols with spaces between them, such as `"if not exists"`. Keywords match in any case.

use std::str::FromStr;

use firesteel_types::{Error, Result, with_stack};

use super::DEEPEST_NESTING;
use crate::ast::Name;
use crate::lexer::{SpannedToken, Token, error_at, tokenize};

/// How many operators, joins or unions may be above any part of a statement.
const LONGEST_CHAIN: usize = 10_000;

/// The words that end an expression or a table, where any other word would be its alias.
const NOT_AN_ALIAS: &[&str] = &[
    "anti",
    "as",
    "cluster",
    "cross",
    "distribute",
    "else",
    "except",
    "for",
    "from",
    "full",
    "group",
    "having",
    "inner",
    "intersect",
    "into",
    "join",
    "lateral",
    "left",
    "limit",
    "minus",
    "natural",
    "offset",
    "on",
    "order",
    "pivot",
    "qualify",
    "right",
    "select",
    "semi",
    "sort",
    "tablesample",
    "then",
    "union",
    "unpivot",
    "using",
    "when",
    "where",
    "window",
];

pub(super) struct Parser<'a> {
    pub(super) sql: &'a str,
    pub(super) tokens: Vec<SpannedToken>,
    /// The index of the next token.
    pub(super) cursor: usize,
    /// How many `?` markers have been read, which numbers the next.
    pub(super) positional_parameters: usize,
    /// The names of the functions that have been called so far, in lower case.
    pub(super) called_functions: Vec<String>,
    nesting_depth: usize,
    chained_operators: usize,
}

impl<'a> Parser<'a> {
    /// Applies `rule`, which must read the whole of `sql`.
    pub(super) fn parse_all<T>(
        sql: &'a str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut parser = Self {
            sql,
            tokens: tokenize(sql)?,
            cursor: 0,
            positional_parameters: 0,
            called_functions: Vec::new(),
            nesting_depth: 0,
            chained_operators: 0,
        };
        let parsed = rule(&mut parser)?;
        if *parser.peek(0) != Token::End {
            return Err(parser.expected("nothing more"));
        }
        Ok(parsed)
    }

    /// The token that is `ahead` places after the next one.
    pub(super) fn peek(&self, ahead: usize) -> &Token {
        self.tokens.get(self.cursor + ahead).map_or(&Token::End, |spanned| &spanned.token)
    }

    pub(super) fn advance(&mut self) {
        self.cursor += 1;
    }

    /// Where the next token starts in the SQL text, in bytes.
    pub(super) fn offset_in_text(&self) -> usize {
        self.tokens.get(self.cursor).map_or(self.sql.len(), |spanned| spanned.start)
    }

    /// Reads the rest of the statement as it was written.
    pub(super) fn remaining_text(&mut self) -> &'a str {
        let start = self.offset_in_text();
        self.cursor = self.tokens.len() - 1;
        self.sql[start..].trim_end_matches(|last: char| last == ';' || last.is_whitespace())
    }

    pub(super) fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, wanted)| self.sees_at(ahead, wanted))
    }

    /// Whether the token `ahead` places after the next one is this keyword or symbol.
    pub(super) fn sees_at(&self, ahead: usize, wanted: &str) -> bool {
        match self.peek(ahead) {
            Token::Word(word) => word.eq_ignore_ascii_case(wanted),
            Token::Symbol(symbol) => *symbol == wanted,
            _ => false,
        }
    }

    pub(super) fn sees_any_at(&self, ahead: usize, choices: &[&str]) -> bool {
        choices.iter().any(|wanted| self.sees_at(ahead, wanted))
    }

    pub(super) fn sees_identifier_at(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), Token::Word(_) | Token::QuotedIdentifier(_))
    }

    pub(super) fn sees_string_at(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), Token::String(_))
    }

    pub(super) fn eat(&mut self, phrase: &str) -> bool {
        let is_next = self.sees(phrase);
        if is_next {
            self.cursor += phrase.split(' ').count();
        }
        is_next
    }

    /// Eats the first of these phrases that comes next, and gives it.
    pub(super) fn eat_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    /// Eats the first of these phrases that comes next, and gives the meaning beside it.
    pub(super) fn eat_choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        let (_, meaning) = choices.iter().find(|(phrase, _)| self.eat(phrase))?;
        Some(*meaning)
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result<()> {
        if !self.eat(phrase) {
            return Err(self.expected(&format!("'{}'", phrase.to_uppercase())));
        }
        Ok(())
    }

    /// An optional clause: if `phrase` comes next, it is eaten and `rule` reads what follows.
    pub(super) fn parse_after<T>(
        &mut self,
        phrase: &str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.eat(phrase) { rule(self).map(Some) } else { Ok(None) }
    }

    /// An optional clause that is `phrase` and a list. It gives nothing if the clause is absent.
    pub(super) fn list_after<T>(
        &mut self,
        phrase: &str,
        rule: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.eat(phrase) { self.comma_separated(rule) } else { Ok(Vec::new()) }
    }

    /// One or more of `rule`, with commas between them.
    pub(super) fn comma_separated<T>(
        &mut self,
        mut rule: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(",") {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    pub(super) fn parenthesized<T>(
        &mut self,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expect("(")?;
        let inside = rule(self)?;
        self.expect(")")?;
        Ok(inside)
    }

    /// A list in parentheses, which may be empty.
    pub(super) fn parenthesized_list<T>(
        &mut self,
        rule: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.eat("( )") {
            return Ok(Vec::new());
        }
        self.parenthesized(|parser| parser.comma_separated(rule))
    }

    /// A list in parentheses, or nothing if no parenthesis comes next.
    pub(super) fn optional_parenthesized_list<T>(
        &mut self,
        rule: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.sees("(") { self.parenthesized_list(rule) } else { Ok(Vec::new()) }
    }

    /// Applies `rule` one level deeper. Every cycle of the grammar goes through here, which bounds
    /// the depth of the tree.
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting_depth == DEEPEST_NESTING {
            let message = format!(
                "This is nested more than {DEEPEST_NESTING} deep. Name a part of it with WITH or a view."
            );
            return Err(self.error("FAILED_TO_PARSE_TOO_COMPLEX", &message));
        }
        let chained_outside = self.chained_operators;
        self.nesting_depth += 1;
        let parsed = with_stack(|| rule(self));
        self.nesting_depth -= 1;
        self.chained_operators = chained_outside;
        parsed
    }

    /// Counts an operator of a chain such as `a + b + c`, which deepens the tree although nothing
    /// is nested in the text.
    pub(super) fn count_chained_operator(&mut self) -> Result<()> {
        self.chained_operators += 1;
        if self.chained_operators > LONGEST_CHAIN {
            let message = format!(
                "This chains more than {LONGEST_CHAIN} operators. Use IN, VALUES or a table instead."
            );
            return Err(self.error("FAILED_TO_PARSE_TOO_COMPLEX", &message));
        }
        Ok(())
    }

    /// An error of this class that points at the next token.
    pub(super) fn error(&self, class: &str, message: &str) -> Error {
        error_at(self.sql, self.offset_in_text(), class, message)
    }

    /// The syntax error that the next token is not `what`.
    pub(super) fn expected(&self, what: &str) -> Error {
        let found = match self.tokens.get(self.cursor) {
            Some(next) if next.token != Token::End => {
                format!("'{:.40}'", &self.sql[next.start..next.end])
            }
            _ => "end of input".to_owned(),
        };
        let message = format!("Syntax error at or near {found}: expected {what}.");
        self.error("PARSE_SYNTAX_ERROR", &message)
    }

    pub(super) fn identifier(&mut self) -> Result<String> {
        let (Token::Word(name) | Token::QuotedIdentifier(name)) = self.peek(0).clone() else {
            return Err(self.expected("a name"));
        };
        self.advance();
        Ok(name)
    }

    /// Identifiers with dots between them, such as `database.table`.
    pub(super) fn qualified_name(&mut self) -> Result<Name> {
        let mut parts = vec![self.identifier()?];
        while self.sees_identifier_at(1) && self.eat(".") {
            parts.push(self.identifier()?);
        }
        Ok(parts)
    }

    /// Names in parentheses, if any follow.
    pub(super) fn optional_column_list(&mut self) -> Result<Vec<String>> {
        self.optional_parenthesized_list(Self::identifier)
    }

    /// An alias, with or without `AS`, if one follows.
    pub(super) fn alias(&mut self) -> Result<Option<String>> {
        let is_bare_alias = self.sees_identifier_at(0) && !self.sees_any_at(0, NOT_AN_ALIAS);
        if is_bare_alias || self.eat("as") { self.identifier().map(Some) } else { Ok(None) }
    }

    /// A string in quotes. Strings that follow each other are joined into one.
    pub(super) fn string_literal(&mut self) -> Result<String> {
        if !self.sees_string_at(0) {
            return Err(self.expected("text in quotes"));
        }
        let mut joined = String::new();
        while let Token::String(part) = self.peek(0) {
            joined += part;
            self.advance();
        }
        Ok(joined)
    }

    pub(super) fn string_or_identifier(&mut self) -> Result<String> {
        if self.sees_string_at(0) { self.string_literal() } else { self.identifier() }
    }

    /// A number without a sign, which must fit `T`.
    pub(super) fn unsigned_number<T: FromStr>(&mut self) -> Result<T> {
        let Token::Number(digits, _) = self.peek(0) else {
            return Err(self.expected("a whole number"));
        };
        let number = digits.parse().map_err(|_| self.expected("a whole number"))?;
        self.advance();
        Ok(number)
    }
}
