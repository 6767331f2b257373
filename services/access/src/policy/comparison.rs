//! Comparisons of arguments with numbers, worked out exactly.
//!
//! Cedar has no fractions, so `amount <= 100` would fail on 49.99. Each such comparison is taken out of
//! its rule, and the rule reads the outcome from the context. One that has no outcome fails its rule.

use std::{cmp::Ordering, collections::HashMap};

use bigdecimal::BigDecimal;
use serde_json::{Value, json, value::RawValue};

use super::tree::{operation, parts, path};

/// Arithmetic on longer numbers could take any time.
const MAX_NUMBER_BYTES: usize = 128;
const MAX_EXPONENT: u64 = 400;

#[derive(PartialEq)]
pub(super) struct Comparison {
    holds_for: &'static [Ordering],
    left: Term,
    right: Term,
}

#[derive(PartialEq)]
enum Term {
    Number(BigDecimal),
    /// Its path inside the arguments.
    Argument(Vec<String>),
    Sum(Box<[Term; 2]>),
    Product(Box<[Term; 2]>),
}

/// How a server can read a number with a fraction or an exponent.
#[derive(Clone, Copy)]
enum Reading {
    Exact,
    Double,
}

enum Fault<'a> {
    Missing(&'a [String]),
    NoNumber(&'a [String]),
    TooLong(&'a [String]),
}

/// The members of a call's arguments. Each object is taken apart once, when a comparison first needs it.
pub(super) struct Members<'a> {
    arguments: &'a str,
    /// By the object's address.
    objects: HashMap<*const u8, HashMap<String, &'a RawValue>>,
}

/// The attribute of the context that has a comparison's outcome.
pub(super) fn attribute(index: usize) -> String {
    format!("comparison {index}")
}

/// Moves the comparisons in `expression` to `all`. Returns whether it had any.
pub(super) fn extract(expression: &mut Value, all: &mut Vec<Comparison>) -> bool {
    let Some(comparison) = Comparison::read(expression) else {
        let found = parts(expression)
            .into_iter()
            .filter_map(|part| extract(part, all).then_some(()));
        return found.count() > 0;
    };
    let index = all
        .iter()
        .position(|known| *known == comparison)
        .unwrap_or_else(|| {
            all.push(comparison);
            all.len() - 1
        });
    *expression = json!({".": {"left": {"Var": "context"}, "attr": attribute(index)}});
    true
}

impl Comparison {
    fn read(expression: &Value) -> Option<Self> {
        use Ordering::{Equal, Greater, Less};
        let (operator, operands) = operation(expression)?;
        let holds_for: &[Ordering] = match operator {
            "<" => &[Less],
            "<=" => &[Less, Equal],
            "==" => &[Equal],
            "!=" => &[Less, Greater],
            ">=" => &[Equal, Greater],
            ">" => &[Greater],
            _ => return None,
        };
        let [left, right] = *Term::pair(operands)?;
        let comparison = Self {
            holds_for,
            left,
            right,
        };
        // Two arguments can be equal without being numbers.
        let is_of_arguments = matches!(
            (&comparison.left, &comparison.right),
            (Term::Argument(_), Term::Argument(_))
        );
        (!(is_of_arguments && comparison.is_equality())).then_some(comparison)
    }

    /// The error names arguments, and quotes none.
    pub(super) fn outcome(&self, members: &mut Members<'_>) -> Result<bool, String> {
        let exact = self.outcome_for(Reading::Exact, members);
        let rounded = self.outcome_for(Reading::Double, members);
        match (exact, rounded) {
            (Ok(exact), Ok(rounded)) if exact == rounded => Ok(exact),
            (Ok(_), Ok(_)) => {
                Err("a number is so near its limit that rounding would decide".into())
            }
            (Err(Fault::NoNumber(_)), _) if self.is_equality() => {
                Ok(self.holds_for.contains(&Ordering::Less))
            }
            (Err(fault), _) | (_, Err(fault)) => Err(fault.to_words()),
        }
    }

    fn outcome_for(&self, reading: Reading, members: &mut Members<'_>) -> Result<bool, Fault<'_>> {
        let left = self.left.value(reading, members)?;
        let right = self.right.value(reading, members)?;
        Ok(self.holds_for.contains(&left.cmp(&right)))
    }

    fn is_equality(&self) -> bool {
        self.holds_for.contains(&Ordering::Less) == self.holds_for.contains(&Ordering::Greater)
    }
}

impl Term {
    fn read(expression: &Value) -> Option<Self> {
        match operation(expression)? {
            ("Value", number) => Some(Self::Number(number.as_i64()?.into())),
            ("decimal", operands) => {
                numeral(operands[0]["Value"].as_str()?, Reading::Exact).map(Self::Number)
            }
            ("neg", operands) => Self::read(&operands["arg"]).map(Self::negated),
            ("+", operands) => Self::pair(operands).map(Self::Sum),
            ("*", operands) => Self::pair(operands).map(Self::Product),
            ("-", operands) => {
                let [left, right] = *Self::pair(operands)?;
                Some(Self::Sum([left, right.negated()].into()))
            }
            _ => {
                let words = path(expression)?;
                let inside = words
                    .strip_prefix(&["context", "arguments"])
                    .filter(|inside| !inside.is_empty())?;
                Some(Self::Argument(
                    inside.iter().map(|word| word.to_string()).collect(),
                ))
            }
        }
    }

    fn pair(operands: &Value) -> Option<Box<[Self; 2]>> {
        Some(
            [
                Self::read(&operands["left"])?,
                Self::read(&operands["right"])?,
            ]
            .into(),
        )
    }

    fn negated(self) -> Self {
        Self::Product([Self::Number((-1).into()), self].into())
    }

    fn value(&self, reading: Reading, members: &mut Members<'_>) -> Result<BigDecimal, Fault<'_>> {
        Ok(match self {
            Self::Number(number) => number.clone(),
            Self::Argument(path) => members.number(path, reading)?,
            Self::Sum(terms) => {
                terms[0].value(reading, members)? + terms[1].value(reading, members)?
            }
            Self::Product(terms) => {
                terms[0].value(reading, members)? * terms[1].value(reading, members)?
            }
        })
    }
}

impl<'a> Members<'a> {
    pub(super) fn new(arguments: &'a str) -> Self {
        Self {
            arguments,
            objects: HashMap::new(),
        }
    }

    /// Many servers take "49.99" for 49.99, and many take money in no other form.
    fn number<'p>(
        &mut self,
        path: &'p [String],
        reading: Reading,
    ) -> Result<BigDecimal, Fault<'p>> {
        let written = self
            .get(path)
            .filter(|text| *text != "null")
            .ok_or(Fault::Missing(path))?;
        let text = serde_json::from_str(written).unwrap_or_else(|_| written.to_owned());
        let is_numeral = text.starts_with(|letter: char| letter == '-' || letter.is_ascii_digit())
            && serde_json::from_str::<&RawValue>(&text).is_ok();
        if !is_numeral {
            return Err(Fault::NoNumber(path));
        }
        numeral(&text, reading).ok_or(Fault::TooLong(path))
    }

    fn get(&mut self, path: &[String]) -> Option<&'a str> {
        path.iter().try_fold(self.arguments, |object, name| {
            let members = self
                .objects
                .entry(object.as_ptr())
                .or_insert_with(|| serde_json::from_str(object).unwrap_or_default());
            members.get(name).copied().map(RawValue::get)
        })
    }
}

impl Fault<'_> {
    fn to_words(&self) -> String {
        let (path, what) = match self {
            Self::Missing(path) => (path, "is missing"),
            Self::NoNumber(path) => (path, "is not a number"),
            Self::TooLong(path) => (path, "is too long a number"),
        };
        format!("the argument {:?} {what}", path.join("."))
    }
}

fn numeral(text: &str, reading: Reading) -> Option<BigDecimal> {
    if text.len() > MAX_NUMBER_BYTES {
        return None;
    }
    let number: BigDecimal = match reading {
        Reading::Double if text.contains(['.', 'e', 'E']) => {
            format!("{:e}", text.parse::<f64>().ok()?).parse().ok()?
        }
        _ => text.parse().ok()?,
    };
    (number.fractional_digit_count().unsigned_abs() <= MAX_EXPONENT).then_some(number)
}
