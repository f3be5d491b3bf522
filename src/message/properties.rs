//! Typed message properties.

use std::sync::Arc;

use super::Text;

/// A value of one of the eight JMS property types.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    String(Text),
}

/// Properties in the order they were given, each name once. Clones share one allocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Properties(Option<Arc<[(Text, Value)]>>);

impl Properties {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (Text, Value)> {
        self.0.as_deref().unwrap_or_default().iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// These properties with `name` set to `value`.
    pub fn with(&self, name: &str, value: Value) -> Self {
        let others = self.iter().filter(|(key, _)| key != name).cloned();
        others.chain([(name.into(), value)]).collect()
    }

    /// About how many bytes of memory they take.
    pub fn footprint(&self) -> usize {
        let text_len = |value: &Value| if let Value::String(text) = value { text.len() } else { 0 };
        self.iter()
            .map(|(name, value)| size_of::<(Text, Value)>() + name.len() + text_len(value))
            .sum()
    }
}

/// The caller sees to it that no name comes twice.
impl FromIterator<(Text, Value)> for Properties {
    fn from_iter<I: IntoIterator<Item = (Text, Value)>>(pairs: I) -> Self {
        let pairs: Vec<_> = pairs.into_iter().collect();
        Self((!pairs.is_empty()).then(|| pairs.into()))
    }
}
