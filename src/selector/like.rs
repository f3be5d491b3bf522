//! LIKE patterns, matched without backtracking.
//!
//! The `%` signs cut a pattern into pieces of fixed length. The first must start the text and the
//! last must end it. Each one between is best placed as early as it can be, which leaves the most
//! room for the others, so one pass over the text decides.

use std::mem;

use smallvec::SmallVec;

use crate::message::Text;

/// One character of a pattern. `None` is `_`, which stands for any.
type Symbol = Option<char>;

pub struct Pattern {
    first: Vec<Symbol>,
    middle: Vec<Piece>,
    /// `None` if there is no `%`.
    last: Option<Vec<Symbol>>,
}

impl Pattern {
    /// `escape` acts on `_`, `%` and itself. Before anything else it has its usual meaning.
    pub fn new(pattern: &str, escape: Option<char>) -> Self {
        let mut first = None;
        let mut middle = Vec::new();
        let mut piece = Vec::new();
        let mut chars = pattern.chars().peekable();
        while let Some(c) = chars.next() {
            let escaped = chars.next_if(|&next| Some(c) == escape && ['_', '%', c].contains(&next));
            match (escaped, c) {
                (Some(literal), _) => piece.push(Some(literal)),
                (_, '%') if first.is_none() => first = Some(mem::take(&mut piece)),
                (_, '%') if piece.is_empty() => {}
                (_, '%') => middle.push(Piece::new(&mem::take(&mut piece))),
                (_, '_') => piece.push(None),
                _ => piece.push(Some(c)),
            }
        }
        match first {
            Some(first) => Self { first, middle, last: Some(piece) },
            None => Self { first: piece, middle, last: None },
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        let fits =
            |symbol: &Symbol, c: Option<char>| c.is_some() && (symbol.is_none() || *symbol == c);
        let mut chars = text.chars();
        if !self.first.iter().all(|symbol| fits(symbol, chars.next())) {
            return false;
        }
        let Some(last) = &self.last else { return chars.next().is_none() };
        last.iter().rev().all(|symbol| fits(symbol, chars.next_back()))
            && self.middle.iter().try_fold(chars.as_str(), |rest, piece| piece.skip(rest)).is_some()
    }
}

/// What stands between two `%` signs.
enum Piece {
    Literal(Text),
    Gapped(Gapped),
}

impl Piece {
    fn new(symbols: &[Symbol]) -> Self {
        let literal: Option<Text> = symbols.iter().copied().collect();
        literal.map_or_else(|| Self::Gapped(Gapped::new(symbols)), Self::Literal)
    }

    /// What follows its first occurrence in `text`.
    fn skip<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => Some(text.split_once(literal.as_str())?.1),
            Self::Gapped(gapped) => gapped.skip(text),
        }
    }
}

/// A piece that holds `_`, found by the shift-and algorithm: a set of bits follows every partial
/// match at once, 64 to a word. Bit `n` says that the last `n + 1` characters read begin the piece.
struct Gapped {
    /// The places of `_`.
    gaps: Vec<u64>,
    /// The places of each other character, as (character, word, bits), sorted. Leaving out the
    /// empty words keeps this no larger than the piece, however many characters it uses.
    places: Vec<(char, usize, u64)>,
    /// The word and bit of the last place.
    end: (usize, u64),
    /// Its longest stretch with no `_`. Most texts lack it, and that is far quicker to find out.
    longest: Text,
}

impl Gapped {
    /// Enough for any piece of a selector of the default size, so that matching stays off the heap.
    const INLINE_WORDS: usize = 128;

    fn new(symbols: &[Symbol]) -> Self {
        let mut gaps = vec![0; symbols.len().div_ceil(64)];
        let mut places = Vec::new();
        let mut end = (0, 0);
        for (place, symbol) in symbols.iter().enumerate() {
            let (word, bit) = (place / 64, 1 << (place % 64));
            match symbol {
                Some(c) => places.push((*c, word, bit)),
                None => gaps[word] |= bit,
            }
            end = (word, bit);
        }
        places.sort_unstable();
        let places = places
            .chunk_by(|a, b| (a.0, a.1) == (b.0, b.1))
            .filter_map(|same| same.iter().copied().reduce(|a, b| (a.0, a.1, a.2 | b.2)))
            .collect();
        let longest = symbols.split(Option::is_none).max_by_key(|stretch| stretch.len());
        Self { gaps, places, end, longest: longest.into_iter().flatten().flatten().collect() }
    }

    fn skip<'a>(&self, text: &'a str) -> Option<&'a str> {
        if !text.contains(self.longest.as_str()) {
            return None;
        }
        // Only as many words as the longest partial match so far has needed.
        let mut partial = SmallVec::<[u64; Self::INLINE_WORDS]>::new();
        let mut chars = text.chars();
        loop {
            let c = chars.next()?;
            if partial.len() < self.gaps.len() && partial.last().is_none_or(|word| word >> 63 == 1)
            {
                partial.push(0);
            }
            let mut next_place = self.places.partition_point(|place| place.0 < c);
            let mut carry = 1;
            for (index, (word, mut allowed)) in
                partial.iter_mut().zip(self.gaps.iter().copied()).enumerate()
            {
                if let Some(&(of, at, bits)) = self.places.get(next_place)
                    && (of, at) == (c, index)
                {
                    allowed |= bits;
                    next_place += 1;
                }
                (*word, carry) = ((*word << 1 | carry) & allowed, *word >> 63);
            }
            if partial.get(self.end.0).is_some_and(|word| word & self.end.1 != 0) {
                return Some(chars.as_str());
            }
        }
    }
}
