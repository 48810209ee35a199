//! Class labels, and how much each class counts.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use mercer_kernels::Matrix;

use super::{Error, Result};
use crate::core::error::require_non_negative;

/// The most classes that a classifier takes.
pub const MAX_CLASSES: usize = 1000;

/// A class label for each row.
#[derive(Debug, Clone, PartialEq)]
pub struct Classes {
    pub(crate) names: Vec<String>,
    pub(crate) ids: Vec<usize>,
}

impl Classes {
    /// Row i is of class `names[ids[i]]`.
    pub fn new(names: Vec<String>, ids: Vec<usize>) -> Result<Self> {
        match ids.iter().find(|&&id| id >= names.len()) {
            Some(id) => Err(Error::Unsupported(format!("class number {id} has no name; there are {}", names.len()))),
            None => Ok(Self { names, ids }),
        }
    }

    /// The classes of typed labels in their own order, and one label for each class.
    pub fn of<L: Ord + Clone + Display>(labels: &[L]) -> (Self, Vec<L>) {
        let mut distinct: BTreeMap<&L, usize> = BTreeMap::new();
        labels.iter().for_each(|label| _ = distinct.insert(label, 0));
        distinct.values_mut().enumerate().for_each(|(id, slot)| *slot = id);
        let (names, ids) =
            (distinct.keys().map(ToString::to_string).collect(), labels.iter().map(|label| distinct[label]).collect());
        (Self { names, ids }, distinct.into_keys().cloned().collect())
    }

    /// The classes of labels read from a file. If all are numbers they are ordered as numbers, and
    /// spellings of one number, such as `1`, `+1` and `1.0`, are one class under the first.
    pub fn from_text<S: AsRef<str>>(labels: &[S]) -> Self {
        let mut seen = HashMap::new();
        let mut distinct = Vec::new();
        let mut first_seen = |label| *seen.entry(label).or_insert_with(|| (distinct.push(label), distinct.len() - 1).1);
        let ids: Vec<usize> = labels.iter().map(|label| first_seen(label.as_ref())).collect();
        let numbers: Option<Vec<f64>> = distinct.iter().map(|label| as_number(label)).collect();
        let compare = |&a: &usize, &b: &usize| match &numbers {
            Some(numbers) => numbers[a].total_cmp(&numbers[b]),
            None => distinct[a].cmp(distinct[b]),
        };
        let mut order: Vec<usize> = (0..distinct.len()).collect();
        order.sort_by(compare);
        let (mut names, mut class_of) = (Vec::new(), vec![0; distinct.len()]);
        for spellings in order.chunk_by(|a, b| compare(a, b).is_eq()) {
            spellings.iter().for_each(|&spelling| class_of[spelling] = names.len());
            names.push(distinct[spellings[0]].to_string());
        }
        Self { names, ids: ids.into_iter().map(|id| class_of[id]).collect() }
    }

    /// The place of `label` among `names`: as written, or else as another spelling of a number.
    pub fn find(names: &[String], label: &str) -> Option<usize> {
        let by_number =
            || as_number(label).and_then(|number| names.iter().position(|name| as_number(name) == Some(number)));
        names.iter().position(|name| name == label).or_else(by_number)
    }

    /// The place of each of these classes among `names`, to which those that are not found are added.
    pub fn places_among(&self, names: &mut Vec<String>) -> Vec<usize> {
        let place =
            |name: &String| Self::find(names, name).unwrap_or_else(|| (names.push(name.clone()), names.len() - 1).1);
        self.names.iter().map(place).collect()
    }

    /// The names of the classes, in order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Each row's class.
    pub fn ids(&self) -> &[usize] {
        &self.ids
    }
}

/// The label as a number, unless it is too long for `f64` to tell it from its neighbours.
fn as_number(label: &str) -> Option<f64> {
    label.parse::<f64>().ok().filter(|number| number.abs() < 9e15).map(|number| number + 0.0)
}

/// Training rows sorted into classes.
#[derive(Debug)]
pub(crate) struct Grouped {
    pub names: Vec<String>,
    /// Each class's rows of positive weight, ascending.
    pub members: Vec<Vec<usize>>,
    /// Each row's weight times that of its class.
    pub weights: Vec<f64>,
}

impl Grouped {
    /// Each row's class; 0 for a row without weight.
    pub fn ids(&self) -> Vec<usize> {
        let mut ids = vec![0; self.weights.len()];
        self.members.iter().enumerate().for_each(|(class, rows)| rows.iter().for_each(|&row| ids[row] = class));
        ids
    }

    /// A column for each class against the rest, with +1 for its rows and -1 for the others. Two
    /// classes have only the second's.
    pub fn signs(&self) -> Matrix {
        let (ids, first) = (self.ids(), usize::from(self.names.len() == 2));
        Matrix::from_fn(
            ids.len(),
            self.names.len() - first,
            |row, column| if ids[row] == first + column { 1.0 } else { -1.0 },
        )
    }
}

/// How much each class's rows count, on top of their own weights.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum ClassWeights {
    /// Every row counts as its own weight.
    #[default]
    None,
    /// Every class counts the same in total.
    Balanced,
    /// These factors by class name; 1 for a class that is not named.
    Given(BTreeMap<String, f64>),
}

impl Display for ClassWeights {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::None => write!(f, "none"),
            Self::Balanced => write!(f, "balanced"),
            Self::Given(factors) => {
                write!(
                    f,
                    "{}",
                    factors.iter().map(|(name, factor)| format!("{name}={factor}")).collect::<Vec<_>>().join(",")
                )
            }
        }
    }
}

impl ClassWeights {
    /// Each class's factor, from its total weight.
    pub fn factors(&self, names: &[String], totals: &[f64]) -> Result<Vec<f64>> {
        let mut factors = vec![1.0; names.len()];
        match self {
            Self::None => {}
            Self::Balanced => {
                let each = totals.iter().sum::<f64>() / totals.iter().filter(|&&total| total > 0.0).count() as f64;
                factors
                    .iter_mut()
                    .zip(totals)
                    .filter(|entry| *entry.1 > 0.0)
                    .for_each(|(factor, total)| *factor = each / total);
            }
            Self::Given(given) => {
                for (name, &factor) in given {
                    require_non_negative(&format!("class weight of {name}"), factor)?;
                    let unknown = || Error::Unknown {
                        kind: "class",
                        name: name.clone(),
                        valid: names[..names.len().min(30)].join(", "),
                    };
                    factors[Classes::find(names, name).ok_or_else(unknown)?] = factor;
                }
            }
        }
        Ok(factors)
    }
}
