//! Finds the patterns that match a name, without trying each.
//!
//! A pattern's shape is what is left of it without its plain words: that of `prices.*.eu` is `.*.`.
//! Of all patterns of one shape only one can match a given name, so each shape takes one look-up.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Pattern, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PatternMap<T> {
    values: HashMap<Text, T>,
    /// How many patterns have each shape.
    shapes: BTreeMap<Text, usize>,
}

impl<T> Default for PatternMap<T> {
    fn default() -> Self {
        Self { values: HashMap::default(), shapes: BTreeMap::new() }
    }
}

impl<T> PatternMap<T> {
    pub fn get(&self, pattern: &str) -> Option<&T> {
        self.values.get(pattern)
    }

    pub fn get_or_default(&mut self, pattern: &Pattern) -> &mut T
    where
        T: Default,
    {
        self.values.entry(Text::new(&**pattern)).or_insert_with(|| {
            *self.shapes.entry(shape(pattern)).or_default() += 1;
            T::default()
        })
    }

    pub fn remove(&mut self, pattern: &Pattern) {
        let shape = shape(pattern);
        if self.values.remove(&**pattern).is_some()
            && let Some(count) = self.shapes.remove(&shape).filter(|count| *count > 1)
        {
            self.shapes.insert(shape, count - 1);
        }
    }

    /// The values of the patterns that match `name`. If that is a pattern too, of those that match
    /// all that it does, and then one may come more than once.
    pub fn matching(&self, name: &str) -> impl Iterator<Item = &T> {
        self.shapes.keys().filter_map(move |shape| self.values.get(&fill(shape, name)?))
    }
}

fn shape(pattern: &Pattern) -> Text {
    pattern.chars().filter(|c| matches!(c, '.' | '*' | '>')).collect()
}

/// The pattern of this shape that matches `name`.
fn fill(shape: &str, name: &str) -> Option<Text> {
    let (mut pattern, mut words) = (Text::default(), name.split('.'));
    for slot in shape.split('.') {
        match (slot, words.next()?) {
            (">", _) => return Some(pattern + ">"),
            ("*", ">") => return None,
            ("*", _) => pattern.push('*'),
            (_, word) => pattern.push_str(word),
        }
        pattern.push('.');
    }
    pattern.pop();
    words.next().is_none().then_some(pattern)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Every name of up to `most` of these words.
    fn names(words: &[&str], most: usize) -> Vec<String> {
        let longer = |names: &Vec<String>| {
            let extend = |name| words.iter().map(move |word| format!("{name}.{word}"));
            Some(names.iter().flat_map(extend).collect())
        };
        let shortest = words.iter().map(|&word| word.to_owned()).collect();
        std::iter::successors(Some(shortest), longer).take(most).flatten().collect()
    }

    fn matches(pattern: &[&str], topic: &[&str]) -> bool {
        match (pattern, topic) {
            ([], []) | ([">"], [_, ..]) => true,
            ([wanted, pattern @ ..], [word, topic @ ..]) => {
                [word, &"*"].contains(&wanted) && matches(pattern, topic)
            }
            _ => false,
        }
    }

    #[test]
    fn it_finds_the_patterns_that_match_all_that_a_name_does() {
        let topics = names(&["a", "b", "", "c"], 4);
        let matched = |pattern: &str| -> BTreeSet<&String> {
            let words = |name| str::split(name, '.').collect::<Vec<_>>();
            topics.iter().filter(|topic| matches(&words(pattern), &words(topic))).collect()
        };
        let all = names(&["a", "b", "", "*", ">"], 3);
        let all: Vec<_> = all.iter().filter_map(|text| Pattern::new(text).ok()).collect();
        let sets: Vec<_> = all.iter().map(|pattern| matched(pattern)).collect();

        let mut map = PatternMap::default();
        all.iter().enumerate().for_each(|(n, pattern)| *map.get_or_default(pattern) = n);
        for (first, leaving) in all.iter().enumerate() {
            for (asked, set) in all.iter().zip(&sets) {
                let mut found: Vec<_> = map.matching(asked).copied().collect();
                found.sort_unstable();
                if asked.contains(['*', '>']) {
                    found.dedup();
                }
                let covering = (first..all.len()).filter(|&n| set.is_subset(&sets[n]));
                assert_eq!(found, covering.collect::<Vec<_>>(), "{asked:?}");
            }
            map.remove(leaving);
        }
        assert_eq!(map, PatternMap::default());
    }
}
