//! A recursive-descent parser. It never backtracks, so its time is linear in the text's length.

mod bounded_text;
mod commands;
mod expressions;
mod functions;
mod literals;
mod queries;
mod relations;
mod tables;
mod types;

use firesteel_types::{Error, Result, Type};

pub use self::bounded_text::{TextBound, text_bounds};
use crate::ast::{Expr, Name, Query};
use crate::lexer::{Lexeme, Token, error_at, lex};

/// How deep brackets, subqueries and calls may be nested.
pub const DEEPEST_NESTING: usize = 500;
/// How many operators, joins or unions may be above any part of a statement.
const LONGEST_CHAIN: usize = 10_000;

/// Words that end an expression or a table, instead of naming it.
const NOT_AN_ALIAS: &str = "anti as cluster cross distribute else except for from full group having inner \
    intersect into join lateral left limit minus natural offset on order pivot qualify right select semi sort \
    tablesample then union unpivot using when where window";

struct Parser<'a> {
    sql: &'a str,
    lexemes: Vec<Lexeme>,
    at: usize,
    depth: usize,
    chained: usize,
    parameters: usize,
    /// The functions met so far, in lower case.
    calls: Vec<String>,
}

/// A command is a [`Rel::Command`](crate::ast::Rel::Command).
pub fn parse_statement(sql: &str) -> Result<Query> {
    calls_in_statement(sql).map(|(statement, _)| statement)
}

/// A statement, and the functions that it calls, in lower case.
pub fn calls_in_statement(sql: &str) -> Result<(Query, Vec<String>)> {
    parse(sql, |parser| {
        let statement = parser.statement()?;
        while parser.eat(";") {}
        Ok((statement, std::mem::take(&mut parser.calls)))
    })
}

/// The functions that an expression calls, in lower case.
pub fn calls_in_expression(sql: &str) -> Result<Vec<String>> {
    parse(sql, |parser| parser.item().map(|_| std::mem::take(&mut parser.calls)))
}

/// It may have an alias.
pub fn parse_expression(sql: &str) -> Result<Expr> {
    parse(sql, Parser::item)
}

pub fn parse_type(sql: &str) -> Result<Type> {
    parse(sql, Parser::data_type)
}

/// A type, a list of columns, or either in JSON.
pub fn parse_type_or_schema(text: &str) -> Result<Type> {
    if text.trim_start().starts_with(['{', '"']) {
        return crate::parse_type_json(text);
    }
    parse_type(text).or_else(|as_a_type| {
        let schema = parse(text, |parser| parser.list(Parser::field).map(Type::record));
        schema.map_err(|error| {
            if as_a_type.kind() == firesteel_types::ErrorKind::Unsupported {
                as_a_type
            } else {
                error
            }
        })
    })
}

/// Splits a DataFrame's column name at the dots that are outside backticks.
pub fn parse_name(text: &str) -> Result<Name> {
    let (mut parts, mut part, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '`' if is_quoted && characters.next_if_eq(&'`').is_some() => part.push('`'),
            '`' => is_quoted = !is_quoted,
            '.' if !is_quoted => parts.push(std::mem::take(&mut part)),
            other => part.push(other),
        }
    }
    if is_quoted || (!parts.is_empty() && text.ends_with('.')) {
        return Err(firesteel_types::analysis!(
            "INVALID_ATTRIBUTE_NAME_SYNTAX",
            "{text} is not a valid name. Put backticks around a part with a dot, and double a backtick inside it."
        ));
    }
    parts.push(part);
    Ok(parts)
}

fn parse<'a, T>(sql: &'a str, rule: impl FnOnce(&mut Parser<'a>) -> Result<T>) -> Result<T> {
    let mut parser = Parser {
        sql,
        lexemes: lex(sql)?,
        at: 0,
        depth: 0,
        chained: 0,
        parameters: 0,
        calls: Vec::new(),
    };
    let parsed = rule(&mut parser)?;
    if *parser.peek(0) == Token::End { Ok(parsed) } else { Err(parser.expected("nothing more")) }
}

impl Parser<'_> {
    fn peek(&self, ahead: usize) -> &Token {
        self.lexemes.get(self.at + ahead).map_or(&Token::End, |lexeme| &lexeme.token)
    }

    fn position(&self) -> usize {
        self.lexemes.get(self.at).map_or(self.sql.len(), |lexeme| lexeme.start)
    }

    fn is_at(&self, ahead: usize, wanted: &str) -> bool {
        match self.peek(ahead) {
            Token::Word(word) => word.eq_ignore_ascii_case(wanted),
            Token::Symbol(symbol) => *symbol == wanted,
            _ => false,
        }
    }

    /// Whether these words and symbols come next, in this order.
    fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, wanted)| self.is_at(ahead, wanted))
    }

    fn sees_one_of(&self, ahead: usize, choices: &str) -> bool {
        choices.split(' ').any(|wanted| self.is_at(ahead, wanted))
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let is_next = self.sees(phrase);
        self.at += if is_next { phrase.split(' ').count() } else { 0 };
        is_next
    }

    fn eat_one_of(&mut self, choices: &'static str) -> Option<&'static str> {
        choices.split(' ').find(|choice| self.eat(choice))
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) {
            Ok(())
        } else {
            Err(self.expected(&format!("'{}'", phrase.to_uppercase())))
        }
    }

    /// Applies `rule` if `phrase` comes next.
    fn after<T>(
        &mut self,
        phrase: &str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(phrase).then(|| rule(self)).transpose()
    }

    fn error(&self, class: &str, message: &str) -> Error {
        error_at(self.sql, self.position(), class, message)
    }

    fn expected(&self, what: &str) -> Error {
        let found = match self.lexemes.get(self.at).filter(|it| it.token != Token::End) {
            Some(lexeme) => format!("'{:.40}'", &self.sql[lexeme.start..lexeme.end]),
            None => "end of input".to_owned(),
        };
        self.error(
            "PARSE_SYNTAX_ERROR",
            &format!("Syntax error at or near {found}: expected {what}."),
        )
    }

    /// Goes one level down.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST_NESTING {
            let message = format!(
                "This is nested more than {DEEPEST_NESTING} deep. Name a part of it with WITH or a view."
            );
            return Err(self.error("FAILED_TO_PARSE_TOO_COMPLEX", &message));
        }
        let chained = self.chained;
        self.depth += 1;
        let parsed = firesteel_types::with_stack(|| rule(self));
        (self.depth, self.chained) = (self.depth - 1, chained);
        parsed
    }

    /// Counts a link of a chain, which deepens the tree without nesting in the text.
    fn link(&mut self) -> Result<()> {
        self.chained += 1;
        if self.chained <= LONGEST_CHAIN {
            return Ok(());
        }
        let message = format!(
            "This chains more than {LONGEST_CHAIN} operators. Use IN, VALUES or a table instead."
        );
        Err(self.error("FAILED_TO_PARSE_TOO_COMPLEX", &message))
    }

    fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(",") {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    /// A list in parentheses, which may be empty.
    fn bracketed<T>(&mut self, rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = if self.sees(")") { Vec::new() } else { self.list(rule)? };
        self.expect(")").map(|()| items)
    }

    fn is_identifier(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), Token::Word(_) | Token::Quoted(_))
    }

    fn identifier(&mut self) -> Result<String> {
        let (Token::Word(name) | Token::Quoted(name)) = self.peek(0).clone() else {
            return Err(self.expected("a name"));
        };
        self.at += 1;
        Ok(name)
    }

    fn name(&mut self) -> Result<Name> {
        let mut parts = vec![self.identifier()?];
        while self.sees(".") && self.is_identifier(1) {
            self.at += 1;
            parts.push(self.identifier()?);
        }
        Ok(parts)
    }

    /// Names in parentheses, if any follow.
    fn names(&mut self) -> Result<Vec<String>> {
        if self.sees("(") { self.bracketed(Self::identifier) } else { Ok(Vec::new()) }
    }

    fn alias(&mut self) -> Result<Option<String>> {
        let has_one =
            self.eat("as") || (self.is_identifier(0) && !self.sees_one_of(0, NOT_AN_ALIAS));
        has_one.then(|| self.identifier()).transpose()
    }

    fn sees_text(&self) -> bool {
        matches!(self.peek(0), Token::Text(_))
    }

    /// Neighbouring literals are joined.
    fn text(&mut self) -> Result<String> {
        let (start, mut whole) = (self.at, String::new());
        while let Token::Text(part) = self.peek(0) {
            whole += part;
            self.at += 1;
        }
        if self.at > start { Ok(whole) } else { Err(self.expected("text in quotes")) }
    }

    fn integer<T: std::str::FromStr>(&mut self) -> Result<T> {
        let parsed =
            if let Token::Number(digits, _) = self.peek(0) { digits.parse().ok() } else { None };
        let number = parsed.ok_or_else(|| self.expected("a whole number"))?;
        self.at += 1;
        Ok(number)
    }
}
