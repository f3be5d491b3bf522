//! Selectors on the correlation id, which a broker can serve from an index.

use super::Header;
use super::expr::{Comparison, Expr, Field, Test};
use crate::message::Text;

/// Each id costs the broker a look-up on every receive.
const MOST_IDS: usize = 8;

const FIELD: Field = Field::Header(Header::CorrelationId);

/// The text and the tree of a selector for these ids.
pub fn one_of(ids: &[&str]) -> (String, Expr) {
    let quoted: Vec<_> = ids.iter().map(|id| format!("'{}'", id.replace('\'', "''"))).collect();
    let text = match quoted.as_slice() {
        [] => return ("FALSE".to_owned(), Expr::Boolean(false)),
        [id] => format!("JMSCorrelationID = {id}"),
        ids => format!("JMSCorrelationID IN ({})", ids.join(", ")),
    };
    let test = Test::one_of(ids.iter().copied().map(Text::from).collect());
    (text, Expr::Test { negated: false, field: FIELD, test: Box::new(test) })
}

/// The few correlation ids, in order, of which a message must have one for `condition` to be true.
pub fn required_ids(condition: &Expr) -> Option<Vec<Text>> {
    match condition {
        Expr::Compare(left, Comparison::Equal, right) => match [&**left, &**right] {
            [Expr::Field(field), Expr::String(id)] | [Expr::String(id), Expr::Field(field)] => {
                is_correlation_id(field).then(|| vec![id.clone()])
            }
            _ => None,
        },
        Expr::Test { negated: false, field, test } if is_correlation_id(field) => match &**test {
            Test::In(ids) if ids.len() <= MOST_IDS => Some(ids.clone()),
            _ => None,
        },
        Expr::And(terms) => terms.iter().filter_map(required_ids).min_by_key(Vec::len),
        Expr::Or(terms) => terms.iter().try_fold(Vec::new(), |mut ids, term| {
            ids.extend(required_ids(term)?);
            ids.sort_unstable();
            ids.dedup();
            (ids.len() <= MOST_IDS).then_some(ids)
        }),
        _ => None,
    }
}

fn is_correlation_id(field: &Field) -> bool {
    matches!(field, Field::Header(Header::CorrelationId))
}
