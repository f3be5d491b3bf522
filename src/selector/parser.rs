//! The grammar, by recursive descent from the loosest operator to the tightest. Types are checked
//! on the way, as far as they can be known without a message.

use super::Header;
use super::expr::{Comparison, Expr, Field, Test, Type};
use super::lexer::{Lexer, Token};
use super::like::Pattern;
use super::number::Arithmetic;
use crate::error::Error;
use crate::message::Text;

/// Errors are boxed, and so is what each rule returns, because an unoptimised build keeps many
/// copies of a result in each frame: at full size, the deepest selector would overflow the stack.
type Result<T> = std::result::Result<T, Box<Error>>;

/// The headers that JMS keeps from selectors. As property names they would silently never match.
const HIDDEN_HEADERS: [&str; 5] =
    ["JMSDeliveryTime", "JMSDestination", "JMSExpiration", "JMSRedelivered", "JMSReplyTo"];

pub fn parse(text: &str, most_depth: usize) -> Result<Box<Expr>> {
    let mut parser = Parser { tokens: Lexer::new(text), depth: 0, most_depth };
    if parser.tokens.peek() == Token::End {
        return Ok(Box::new(Expr::Boolean(true)));
    }
    let start = parser.tokens.offset();
    let condition = parser.disjunction()?;
    parser.expect(Token::End, "an operator or the end")?;
    parser.check(&condition, start, Type::Boolean)?;
    Ok(condition)
}

struct Parser<'a> {
    tokens: Lexer<'a>,
    depth: usize,
    most_depth: usize,
}

type Rule<'a> = fn(&mut Parser<'a>) -> Result<Box<Expr>>;

impl<'a> Parser<'a> {
    fn disjunction(&mut self) -> Result<Box<Expr>> {
        self.logical_run(Token::Or, Self::conjunction, Expr::Or)
    }

    fn conjunction(&mut self) -> Result<Box<Expr>> {
        self.logical_run(Token::And, Self::negation, Expr::And)
    }

    fn logical_run(
        &mut self,
        operator: Token,
        term: Rule<'a>,
        node: fn(Vec<Expr>) -> Expr,
    ) -> Result<Box<Expr>> {
        let start = self.tokens.offset();
        let first = term(self)?;
        if self.tokens.peek() != operator {
            return Ok(first);
        }
        self.check(&first, start, Type::Boolean)?;
        let mut terms = vec![*first];
        while self.tokens.accept(operator) {
            terms.push(*self.typed(term, Type::Boolean)?);
        }
        Ok(Box::new(node(terms)))
    }

    fn negation(&mut self) -> Result<Box<Expr>> {
        if !self.tokens.accept(Token::Not) {
            return self.predicate();
        }
        let mut cancelled = false;
        while self.tokens.accept(Token::Not) {
            cancelled = !cancelled;
        }
        let negation = Box::new(Expr::Not(self.typed(Self::predicate, Type::Boolean)?));
        Ok(if cancelled { Box::new(Expr::Not(negation)) } else { negation })
    }

    fn predicate(&mut self) -> Result<Box<Expr>> {
        let start = self.tokens.offset();
        let subject = self.sum()?;
        match self.tokens.peek() {
            Token::Comparison(comparison) => self.comparison(subject, start, comparison),
            Token::Is | Token::Not | Token::Between | Token::In | Token::Like => {
                self.keyword_predicate(subject, start)
            }
            _ => Ok(subject),
        }
    }

    fn comparison(
        &mut self,
        left: Box<Expr>,
        start: usize,
        comparison: Comparison,
    ) -> Result<Box<Expr>> {
        let mut wanted = left.known_type();
        if !comparison.is_equality() {
            self.check(&left, start, Type::Number)?;
            wanted = Some(Type::Number);
        }
        self.tokens.advance();
        let right = match wanted {
            Some(wanted) => self.typed(Self::sum, wanted),
            None => self.sum(),
        }?;
        Ok(Box::new(Expr::Compare(left, comparison, right)))
    }

    fn keyword_predicate(&mut self, subject: Box<Expr>, start: usize) -> Result<Box<Expr>> {
        let is = self.tokens.accept(Token::Is);
        let negated = self.tokens.accept(Token::Not);
        let test: fn(&mut Self) -> Result<Test> = match self.tokens.peek() {
            Token::Null if is => |_| Ok(Test::IsNull),
            _ if is => return Err(self.tokens.unexpected("NULL or NOT NULL after IS")),
            Token::Between => return self.between(subject, start, negated),
            Token::In => Self::list,
            Token::Like => Self::pattern,
            _ => return Err(self.tokens.unexpected("BETWEEN, IN or LIKE after NOT")),
        };
        if !is {
            self.check(&subject, start, Type::String)?;
        }
        let Expr::Field(field) = *subject else {
            return Err(self.tokens.unsuitable(start, "a name before IN, LIKE or IS NULL"));
        };
        self.tokens.advance();
        Ok(Box::new(Expr::Test { negated, field, test: Box::new(test(self)?) }))
    }

    fn between(&mut self, value: Box<Expr>, start: usize, negated: bool) -> Result<Box<Expr>> {
        self.check(&value, start, Type::Number)?;
        self.tokens.advance();
        let low = self.typed(Self::sum, Type::Number)?;
        self.expect(Token::And, "AND and an upper bound")?;
        let high = self.typed(Self::sum, Type::Number)?;
        Ok(Box::new(Expr::Between { negated, value, low, high }))
    }

    fn list(&mut self) -> Result<Test> {
        self.expect(Token::Open, "( and a list of strings")?;
        let mut strings = vec![self.string()?];
        while self.tokens.accept(Token::Comma) {
            strings.push(self.string()?);
        }
        self.expect(Token::Close, "a comma or )")?;
        Ok(Test::one_of(strings))
    }

    fn pattern(&mut self) -> Result<Test> {
        let pattern = self.string()?;
        let mut escape = None;
        if self.tokens.accept(Token::Escape) {
            let start = self.tokens.offset();
            let character = self.string()?.parse();
            escape = Some(character.map_err(|_| self.tokens.unsuitable(start, "one character"))?);
        }
        Ok(Test::Like(Pattern::new(&pattern, escape)))
    }

    fn sum(&mut self) -> Result<Box<Expr>> {
        self.arithmetic_run([Arithmetic::Add, Arithmetic::Subtract], Self::product)
    }

    fn product(&mut self) -> Result<Box<Expr>> {
        self.arithmetic_run([Arithmetic::Multiply, Arithmetic::Divide], Self::signed)
    }

    fn arithmetic_run(
        &mut self,
        operators: [Arithmetic; 2],
        operand: Rule<'a>,
    ) -> Result<Box<Expr>> {
        let start = self.tokens.offset();
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Token::Arithmetic(operator) = self.tokens.peek()
            && operators.contains(&operator)
        {
            self.check(&first, start, Type::Number)?;
            self.tokens.advance();
            rest.push((operator, self.typed(operand, Type::Number)?));
        }
        Ok(if rest.is_empty() { first } else { Box::new(Expr::Arithmetic { first, rest }) })
    }

    fn signed(&mut self) -> Result<Box<Expr>> {
        let mut last_sign = None;
        let mut negative = false;
        while let Token::Arithmetic(sign @ (Arithmetic::Add | Arithmetic::Subtract)) =
            self.tokens.peek()
        {
            last_sign = Some(sign);
            negative ^= sign == Arithmetic::Subtract;
            self.tokens.advance();
        }
        let start = self.tokens.offset();
        let operand = match self.tokens.peek() {
            Token::Open => self.parenthesised(),
            _ => self.atom(last_sign == Some(Arithmetic::Subtract)),
        }?;
        if last_sign.is_none() {
            return Ok(operand);
        }
        self.check(&operand, start, Type::Number)?;
        Ok(Box::new(Expr::Signed { negative, operand }))
    }

    fn parenthesised(&mut self) -> Result<Box<Expr>> {
        if self.depth == self.most_depth {
            let expected = format!("at most {} levels of parentheses", self.most_depth);
            return Err(self.tokens.unexpected(&expected));
        }
        self.tokens.advance();
        self.depth += 1;
        let inner = self.disjunction()?;
        self.depth -= 1;
        self.expect(Token::Close, "an operator or )")?;
        Ok(inner)
    }

    fn atom(&mut self, after_minus: bool) -> Result<Box<Expr>> {
        let atom = match self.tokens.peek() {
            Token::String(_) => return Ok(Box::new(Expr::String(self.string()?))),
            Token::Boolean(truth) => Ok(Expr::Boolean(truth)),
            Token::Numeral(numeral) => numeral.value(after_minus).map(Expr::Number),
            Token::Identifier(name) if HIDDEN_HEADERS.contains(&name) => {
                Err("a property, or a header that JMS lets selectors read")
            }
            Token::Identifier(name) => Ok(Expr::Field(
                Header::named(name).map_or_else(|| Field::Property(name.into()), Field::Header),
            )),
            _ => Err("a name, a value or ("),
        };
        let atom = atom.map_err(|expected| self.tokens.unexpected(expected))?;
        self.tokens.advance();
        Ok(Box::new(atom))
    }

    fn string(&mut self) -> Result<Text> {
        let Token::String(written) = self.tokens.peek() else {
            return Err(self.tokens.unexpected("a string in single quotes"));
        };
        self.tokens.advance();
        Ok(if written.contains('\'') { written.replace("''", "'").into() } else { written.into() })
    }

    fn expect(&mut self, token: Token, expected: &str) -> Result<()> {
        if self.tokens.accept(token) { Ok(()) } else { Err(self.tokens.unexpected(expected)) }
    }

    fn typed(&mut self, rule: Rule<'a>, wanted: Type) -> Result<Box<Expr>> {
        let start = self.tokens.offset();
        let expr = rule(self)?;
        self.check(&expr, start, wanted)?;
        Ok(expr)
    }

    /// Refuses `expr`, which was just read from byte `start`, if it cannot have the `wanted` type.
    fn check(&self, expr: &Expr, start: usize, wanted: Type) -> Result<()> {
        match expr.known_type() {
            // Whatever cut the expression short is the likelier mistake.
            Some(found) if found != wanted && self.tokens.peek() == Token::Invalid => {
                Err(self.tokens.unexpected("an operator"))
            }
            Some(found) if found != wanted => {
                let expected = format!("{} rather than {}", wanted.described(), found.described());
                Err(self.tokens.unsuitable(start, &expected))
            }
            _ => Ok(()),
        }
    }
}
