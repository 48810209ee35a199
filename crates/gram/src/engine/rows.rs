//! Rows converted to what each leaf of a plan needs.

use std::ops::Range;

use mercer_kernels::engine::{measure_loops, text_features, zeroed};
use mercer_kernels::form::Measure;
use mercer_kernels::{AnyMap, Data, Float, Row, RowBuf, Spare};

use pulp::Arch;

use super::plan::{Layout, Leaf, Plan};

/// The row side of tiles.
#[derive(Debug, Default)]
pub(crate) struct Rows<T> {
    pub(super) stores: Vec<Store<T>>,
    /// For each ratio in the plan, each row's size.
    pub(super) sizes: Vec<Vec<T>>,
    features: Vec<(u64, f64)>,
}

/// The rows as one leaf sees them. Its layout says which fields are in use.
#[derive(Debug, Default)]
pub(super) struct Store<T> {
    pub values: Vec<T>,
    pub keys: Vec<u64>,
    pub letters: Vec<char>,
    /// Where each row ends in `values` or `letters`, unless rows are dense.
    ends: Vec<usize>,
    /// Each row's norm under the leaf's measure: |x|² for a squared distance, |x|₁ for an L1 distance. In
    /// general it is the measure against the zero row, less that of the zero row with itself.
    pub norms: Vec<T>,
    /// The largest squared norm of a row, and the most values that one stores.
    squared_radius: f64,
    terms: usize,
    /// Whether `values` is empty because the data hold the same rows.
    pub is_given: bool,
}

/// What the error bound needs to know of the rows that one leaf sees.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Extent {
    /// The largest distance of a row from the leaf's origin.
    pub radius: f64,
    /// The most values that a row stores.
    pub terms: usize,
}

impl<T: Float> Rows<T> {
    /// All of `data`, which have been checked. Once `is_cancelled`, their sizes under a ratio are NaN.
    pub fn beside(plan: &Plan, data: Data<'_>, is_cancelled: impl Fn() -> bool) -> Self {
        let mut rows = Self::room_beside(plan, data, data.len());
        let (mut buffer, mut spare) = (RowBuf::default(), Spare::default());
        for index in 0..data.len() {
            let row = data.row(index, &mut buffer);
            if plan.has_slow_entries() && is_cancelled() {
                rows.push_values(plan, row, &mut spare);
                rows.sizes.iter_mut().for_each(|sizes| sizes.push(T::narrow(f64::NAN)));
            } else {
                rows.push(plan, row, &mut spare);
            }
        }
        rows
    }

    /// Room for `count` consecutive rows of `data`. Wide rows that need no converting will not be
    /// copied, so an engine needs `data` too.
    pub fn room_beside(plan: &Plan, data: Data<'_>, count: usize) -> Self {
        let mut rows = Self::default();
        rows.clear(plan);
        let is_contiguous = T::rows_of(data).is_some_and(|rows| rows.col_stride() == 1);
        for (store, leaf) in rows.stores.iter_mut().zip(&plan.leaves).filter(|(_, leaf)| leaf.is_dense()) {
            store.is_given =
                is_contiguous && leaf.layout == Layout::Gemm && leaf.maps.is_empty() && leaf.origin::<T>().is_empty();
            store.values = zeroed(if store.is_given { 0 } else { count * leaf.width });
            store.values.clear();
            store.norms.reserve(count);
        }
        rows
    }

    /// Forgets the rows but keeps their memory.
    pub fn clear(&mut self, plan: &Plan) {
        self.stores.resize_with(self.stores.len().max(plan.leaves.len()), Store::default);
        self.sizes.resize_with(self.sizes.len().max(plan.sizers.len()), Vec::new);
        self.stores.iter_mut().for_each(Store::clear);
        self.sizes.iter_mut().for_each(Vec::clear);
    }

    /// Appends a row of the plan's shape, dense or sparse whatever the plan was made for.
    pub fn push(&mut self, plan: &Plan, row: Row<'_>, spare: &mut Spare) {
        self.push_values(plan, row, spare);
        for (sizes, sizer) in self.sizes.iter_mut().zip(&plan.sizers) {
            AnyMap::through(&sizer.maps, row, spare, &mut |row, spare| {
                sizes.push(T::narrow(T::loops(&*sizer.ratio).size(sizer.inner.pair(row, row, spare))));
            });
        }
    }

    fn push_values(&mut self, plan: &Plan, row: Row<'_>, spare: &mut Spare) {
        for (store, leaf) in self.stores.iter_mut().zip(&plan.leaves) {
            AnyMap::through(&leaf.maps, row, spare, &mut |row, spare| store.push(leaf, row, &mut self.features, spare));
        }
    }

    /// Each leaf's extent.
    pub fn extents(&self) -> impl Iterator<Item = Extent> {
        self.stores.iter().map(|store| Extent { radius: store.squared_radius.sqrt(), terms: store.terms })
    }
}

impl<T: Float> Store<T> {
    fn clear(&mut self) {
        self.values.clear();
        self.keys.clear();
        self.letters.clear();
        self.ends.clear();
        self.norms.clear();
        self.squared_radius = 0.0;
        self.terms = 0;
    }

    fn push(&mut self, leaf: &Leaf, row: Row<'_>, features: &mut Vec<(u64, f64)>, spare: &mut Spare) {
        let start = self.values.len();
        match (leaf.layout, &leaf.measure) {
            (Layout::Strips | Layout::Gemm, _) => {
                spare.with(|buffer, _| match (row.dense(buffer), leaf.origin::<T>()) {
                    (values, []) => self.values.extend(values.iter().map(|&value| T::narrow(value))),
                    (values, origin) => {
                        self.values.extend(values.iter().zip(origin).map(|(value, origin)| T::narrow(value - origin)))
                    }
                })
            }
            (Layout::Table, _) => return,
            (Layout::Letters, _) => {
                self.letters.extend(row.text().chars());
                self.ends.push(self.letters.len());
            }
            (Layout::Sparse, Measure::TextFeatures(extract)) => {
                self.letters.clear();
                self.letters.extend(row.text().chars());
                text_features(&**extract, &self.letters, features);
                self.push_entries(features.iter().copied());
            }
            (Layout::Sparse, _) => match leaf.origin::<T>() {
                [] => self.push_entries(row.entries().map(|(column, value)| (column as u64, value))),
                origin => spare.with(|buffer, _| {
                    self.push_entries(
                        (0..).zip(row.dense(buffer).iter().zip(origin).map(|(value, origin)| value - origin)),
                    )
                }),
            },
        }
        // Norms serve to expand distances, and to bound the error of f32. Strips of f64 need neither.
        if leaf.layout == Layout::Strips && size_of::<T>() == 8 {
            return;
        }
        let values = &self.values[start..];
        let squared_norm =
            measure_loops(&Measure::Dot).map_or(0.0, |dot| T::loops(dot).sum_pair(Arch::new(), values, values));
        // A row that is not all zeros must not look so, even if it vanished in this precision.
        let vanished = squared_norm == 0.0
            && row
                .values()
                .iter()
                .zip(leaf.origin::<T>().iter().chain(std::iter::repeat(&0.0)))
                .any(|(value, origin)| value != origin);
        self.terms = self.terms.max(values.len());
        self.squared_radius = self.squared_radius.max(if vanished { f64::MIN_POSITIVE } else { squared_norm });
        self.norms.push(T::narrow(match (&leaf.measure, measure_loops(&leaf.measure)) {
            (Measure::SquaredDistance, _) => squared_norm,
            (Measure::L1Distance | Measure::Terms(_), Some(loops)) if leaf.layout == Layout::Sparse => {
                let term = |x| T::loops(loops).term(x, T::ZERO).widen();
                values.iter().map(|&value| term(value) - term(T::ZERO)).sum()
            }
            _ => 0.0,
        }));
        if self.is_given {
            self.values.clear();
        }
    }

    fn push_entries(&mut self, entries: impl Iterator<Item = (u64, f64)>) {
        for (key, value) in entries.filter(|entry| entry.1 != 0.0) {
            self.keys.push(key);
            self.values.push(T::narrow(value));
        }
        self.ends.push(self.values.len());
    }

    /// Where a sparse row or a string lies.
    pub fn span(&self, row: usize) -> Range<usize> {
        row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]
    }

    /// A sparse row's keys and values.
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (u64, T)> {
        self.keys[self.span(row)].iter().copied().zip(self.values[self.span(row)].iter().copied())
    }

    /// A dense row.
    pub fn dense(&self, row: usize, width: usize) -> &[T] {
        &self.values[row * width..][..width]
    }

    /// A copy of some sparse rows or strings.
    pub fn gather(&self, leaf: &Leaf, rows: &[usize]) -> Self {
        let mut copy = Self { norms: rows.iter().map(|&row| self.norms[row]).collect(), ..Self::default() };
        for span in rows.iter().map(|&row| self.span(row)) {
            if leaf.layout == Layout::Letters {
                copy.letters.extend_from_slice(&self.letters[span]);
            } else {
                copy.keys.extend_from_slice(&self.keys[span.clone()]);
                copy.values.extend_from_slice(&self.values[span]);
            }
            copy.ends.push(copy.letters.len() + copy.values.len());
        }
        copy
    }
}
