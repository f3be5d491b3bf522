//! A selector's text as tokens, and errors that point into it.

use std::ops::Range;

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup as Group};

use super::expr::Comparison;
use super::number::Arithmetic;
use super::numeral::Numeral;
use crate::error::{Error, Kind};

#[derive(Clone, Copy, PartialEq)]
pub enum Token<'a> {
    Identifier(&'a str),
    /// What is between the quotes, with any quote still doubled.
    String(&'a str),
    Numeral(Numeral<'a>),
    Boolean(bool),
    Arithmetic(Arithmetic),
    Comparison(Comparison),
    Open,
    Close,
    Comma,
    And,
    Between,
    Escape,
    In,
    Is,
    Like,
    Not,
    Null,
    Or,
    /// Text that no rule of the grammar accepts, so the parser says what it expected there.
    Invalid,
    End,
}

const KEYWORDS: [(&str, Token); 11] = [
    ("AND", Token::And),
    ("BETWEEN", Token::Between),
    ("ESCAPE", Token::Escape),
    ("FALSE", Token::Boolean(false)),
    ("IN", Token::In),
    ("IS", Token::Is),
    ("LIKE", Token::Like),
    ("NOT", Token::Not),
    ("NULL", Token::Null),
    ("OR", Token::Or),
    ("TRUE", Token::Boolean(true)),
];

/// Each comes before any that it starts with.
const SYMBOLS: [(&str, Token); 14] = [
    ("==", Token::Invalid),
    ("=", Token::Comparison(Comparison::Equal)),
    ("<>", Token::Comparison(Comparison::NotEqual)),
    ("<=", Token::Comparison(Comparison::LessOrEqual)),
    ("<", Token::Comparison(Comparison::Less)),
    (">=", Token::Comparison(Comparison::GreaterOrEqual)),
    (">", Token::Comparison(Comparison::Greater)),
    ("+", Token::Arithmetic(Arithmetic::Add)),
    ("-", Token::Arithmetic(Arithmetic::Subtract)),
    ("*", Token::Arithmetic(Arithmetic::Multiply)),
    ("/", Token::Arithmetic(Arithmetic::Divide)),
    ("(", Token::Open),
    (")", Token::Close),
    (",", Token::Comma),
];

/// Advice for habits from other languages, by how the invalid text starts.
const HINTS: [(&str, &str); 8] = [
    ("==", "equality is written ="),
    ("!=", "inequality is written <>"),
    ("!", "write NOT"),
    ("&", "write AND"),
    ("|", "write OR"),
    ("\"", "strings go in single quotes"),
    ("'", "this string has no closing quote"),
    (".", "a name can hold only letters, digits, _ and $"),
];

const WHITESPACE: [char; 5] = [' ', '\t', '\x0c', '\n', '\r'];

/// The most characters of a selector that an error repeats.
const EXCERPT_CHARS: usize = 40;

pub struct Lexer<'a> {
    text: &'a str,
    token: Token<'a>,
    /// The bytes of `token`.
    span: Range<usize>,
    previous_end: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lexer = Self { text, token: Token::End, span: 0..0, previous_end: 0 };
        lexer.advance();
        lexer
    }

    pub fn peek(&self) -> Token<'a> {
        self.token
    }

    /// The byte at which the next token starts.
    pub fn offset(&self) -> usize {
        self.span.start
    }

    pub fn advance(&mut self) {
        self.previous_end = self.span.end;
        let mut rest = self.text[self.span.end..].trim_start_matches(WHITESPACE);
        let start = self.text.len() - rest.len();
        self.token = scan(&mut rest);
        self.span = start..self.text.len() - rest.len();
    }

    /// Passes the next token if it is `token`.
    pub fn accept(&mut self, token: Token) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    /// The error for a next token that is not what was `expected`.
    pub fn unexpected(&self, expected: &str) -> Box<Error> {
        let rest = &self.text[self.span.start..];
        let hint = match self.token {
            Token::Invalid => HINTS.iter().find(|hint| rest.starts_with(hint.0)).map(|hint| hint.1),
            Token::Null => Some("test for a missing value with IS NULL"),
            _ => None,
        };
        let mut error = self.error(self.span.clone(), expected);
        error.detail.extend(hint.into_iter().flat_map(|hint| ["; ", hint]));
        error
    }

    /// The error for all that was read from byte `start` on, which is not what was `expected`.
    pub fn unsuitable(&self, start: usize, expected: &str) -> Box<Error> {
        self.error(start..self.previous_end, expected)
    }

    fn error(&self, span: Range<usize>, expected: &str) -> Box<Error> {
        let position = self.text[..span.start].chars().count();
        let found = &self.text[span];
        let found = match found.char_indices().nth(EXCERPT_CHARS) {
            _ if found.is_empty() => "the end".to_owned(),
            Some((cut, _)) => format!("{:?}...", &found[..cut]),
            None => format!("{found:?}"),
        };
        Box::new(Kind::BadSelector { position }.because(format!(
            "at position {position} of the selector, expected {expected}, but found {found}"
        )))
    }
}

/// Takes one token from the start of `rest`.
fn scan<'a>(rest: &mut &'a str) -> Token<'a> {
    let text = *rest;
    let Some(first) = text.chars().next() else { return Token::End };
    let (token, length) = if first == '\'' {
        string(text)
    } else if starts_identifier(first) {
        word(text)
    } else if let Some((symbol, token)) = SYMBOLS.iter().find(|symbol| text.starts_with(symbol.0)) {
        (*token, symbol.len())
    } else if let Some(numeral) = Numeral::scan(rest) {
        return Token::Numeral(numeral);
    } else {
        (Token::Invalid, first.len_utf8())
    };
    *rest = &text[length..];
    token
}

fn string(text: &str) -> (Token<'_>, usize) {
    // A doubled quote reads as one string ending and another starting at once.
    let mut length = 0;
    while let Some(rest) = text[length..].strip_prefix('\'') {
        match rest.find('\'') {
            Some(inside) => length += inside + 2,
            None => return (Token::Invalid, text.len()),
        }
    }
    (Token::String(&text[1..length - 1]), length)
}

fn word(text: &str) -> (Token<'_>, usize) {
    let word = text.split(|c| !continues_identifier(c)).next().unwrap_or(text);
    let keyword = KEYWORDS.iter().find(|keyword| keyword.0.eq_ignore_ascii_case(word));
    (keyword.map_or(Token::Identifier(word), |keyword| keyword.1), word.len())
}

/// Java's `Character.isJavaIdentifierStart`.
fn starts_identifier(c: char) -> bool {
    is_in(
        c,
        [Group::Letter, Group::LetterNumber, Group::CurrencySymbol, Group::ConnectorPunctuation],
    )
}

/// Java's `Character.isJavaIdentifierPart`.
fn continues_identifier(c: char) -> bool {
    starts_identifier(c)
        || is_in(
            c,
            [Group::DecimalNumber, Group::NonspacingMark, Group::SpacingMark, Group::Format],
        )
        || matches!(c, '\0'..='\x08' | '\x0e'..='\x1b' | '\x7f'..='\u{9f}')
}

fn is_in(c: char, groups: [Group; 4]) -> bool {
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    groups.iter().any(|group| group.contains(category))
}
