//! A kernel's form, fitted to the storage and the range of some data.

use std::mem::discriminant;
use std::sync::Arc;

use mercer_kernels::engine::{Compiled, STRIP, text_features};
use mercer_kernels::form::{FeaturesFn, Measure};
use mercer_kernels::{AnyMap, Data, Float, Form, Matrix, RowBuf, Shape, Spare};

use super::origin::{Background, is_sparse, origins};
use crate::{Compute, Result};

/// Past this width faer's matrix product beats summing terms in registers.
const GEMM_WIDTH: usize = 64;

/// How one leaf stores its rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// Dense, with terms summed in registers.
    Strips,
    /// Dense, with dot products by faer.
    Gemm,
    /// Keys and values, with an inverted index on the column side.
    Sparse,
    /// The characters of strings.
    Letters,
    /// Not at all: every pair was measured before.
    Table,
}

/// A measure of every pair of the training rows.
pub(crate) type Table = (Measure, Arc<Matrix>);

/// A measure, and the rows as it sees them.
#[derive(Clone)]
pub(super) struct Leaf {
    pub measure: Measure,
    pub maps: Vec<AnyMap>,
    pub layout: Layout,
    pub width: usize,
    /// Empty unless the layout is [`Layout::Table`].
    pub table: Arc<Matrix>,
    /// What is subtracted from rows, for `f32` and for `f64`. Distances do not change.
    origins: [Vec<f64>; 2],
}

/// The form's tree, with indices into the leaves and into the ratios' sizes.
#[derive(Clone)]
pub(super) enum Node {
    Constant(f64),
    Leaf(usize),
    Mapped(Box<Node>, Arc<dyn Compiled>),
    Relative(Box<Node>, usize),
    Sum(Vec<Node>),
    Product(Vec<Node>),
}

/// What is needed to compute a row's size under a ratio.
#[derive(Clone)]
pub(super) struct Sizer {
    pub maps: Vec<AnyMap>,
    pub inner: Form,
    pub ratio: Arc<dyn Compiled>,
}

/// How a kernel's tiles are computed on one data set, and on queries against it.
#[derive(Clone)]
pub(crate) struct Plan {
    pub form: Form,
    pub(super) root: Node,
    pub(super) leaves: Vec<Leaf>,
    pub(super) sizers: Vec<Sizer>,
    /// Roughly the multiply-adds that one entry takes.
    pub cost: f64,
    /// Whether some leaf goes through faer, and whether some leaf is sparse.
    gemm: bool,
    sparse: bool,
    tables: Vec<Table>,
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.leaves.iter().map(|leaf| leaf.layout)).finish()
    }
}

impl Plan {
    /// The plan for finite `data`, which are checked against the kernel's domain.
    pub fn new(form: Form, data: Data<'_>, compute: &Compute) -> Result<Self> {
        Self::with_tables(form, data, Vec::new(), compute)
    }

    /// A plan that looks these measures up, and so cannot take queries.
    pub fn with_tables(form: Form, data: Data<'_>, tables: Vec<Table>, compute: &Compute) -> Result<Self> {
        form.accept(data.shape())?;
        let mut spare = Spare::default();
        data.try_each_row(0..data.len(), |index, row| form.check_domain(index, row, &mut spare))?;
        let (root, leaves, sizers) = (Node::Constant(0.0), Vec::new(), Vec::new());
        let mut plan = Self { form: form.clone(), root, leaves, sizers, cost: 4.0, gemm: false, sparse: false, tables };
        plan.root = plan.node(&form, &[], data, compute)?;
        Ok(plan)
    }

    fn node(&mut self, form: &Form, maps: &[AnyMap], data: Data<'_>, compute: &Compute) -> Result<Node> {
        let mut parts =
            |parts: &[Form]| parts.iter().map(|part| self.node(part, maps, data, compute)).collect::<Result<_>>();
        Ok(match form {
            Form::Constant(value) => Node::Constant(*value),
            Form::Sum(forms) => Node::Sum(parts(forms)?),
            Form::Product(forms) => Node::Product(parts(forms)?),
            Form::Needs(inner, _) | Form::Indefinite(inner) => self.node(inner, maps, data, compute)?,
            Form::After(inner, map) => self.node(inner, &[maps, std::slice::from_ref(map)].concat(), data, compute)?,
            Form::Mapped(inner, formula) => {
                self.cost += 12.0;
                Node::Mapped(Box::new(self.node(inner, maps, data, compute)?), formula.clone())
            }
            Form::Relative(inner, ratio) => {
                let node = self.node(inner, maps, data, compute)?;
                self.sizers.push(Sizer { maps: maps.to_vec(), inner: (**inner).clone(), ratio: ratio.clone() });
                Node::Relative(Box::new(node), self.sizers.len() - 1)
            }
            Form::Measure(measure) => {
                let table = self.tables.iter().find(|table| discriminant(&table.0) == discriminant(measure));
                let (leaf, cost) = match table.filter(|_| maps.is_empty()) {
                    Some((_, table)) => (Leaf { table: table.clone(), ..Leaf::bare(measure, Layout::Table) }, 16.0),
                    None => Leaf::new(measure, maps, data, compute)?,
                };
                self.cost += cost;
                self.gemm |= leaf.layout == Layout::Gemm;
                self.sparse |= leaf.layout == Layout::Sparse;
                self.leaves.push(leaf);
                Node::Leaf(self.leaves.len() - 1)
            }
        })
    }

    /// The measures of the plain rows that have no parameters, each once.
    pub fn plain_measures(&self) -> impl Iterator<Item = Measure> {
        [Measure::Dot, Measure::SquaredDistance, Measure::L1Distance].into_iter().filter(|measure| {
            self.leaves.iter().any(|leaf| leaf.maps.is_empty() && discriminant(&leaf.measure) == discriminant(measure))
        })
    }

    /// Whether a product of few `rows` with many `columns` is quicker with the rows as its blocks.
    pub fn prefers_transposed(&self, rows: usize, columns: usize) -> bool {
        rows * if self.gemm { 1 } else { 4 } < columns
    }

    /// Whether k(z, x) comes out as k(x, z) to the last bit.
    pub fn is_exactly_symmetric(&self) -> bool {
        let is_plain = |leaf: &Leaf| leaf.layout == Layout::Strips && !matches!(leaf.measure, Measure::Terms(_));
        self.sizers.is_empty() && self.leaves.iter().all(is_plain)
    }

    /// Whether a tile takes so long that cancellation must be checked between its entries.
    pub fn has_slow_entries(&self) -> bool {
        self.cost > 1e5
    }

    /// The most columns in a block. A sparse row looks up each of its keys once a block.
    pub fn block_len(&self) -> usize {
        if self.sparse { 32 * STRIP } else { 8 * STRIP }
    }

    /// The rows in a tile: few enough to stay in the first cache, unless faer needs many.
    pub fn tile_rows<T>(&self) -> usize {
        if self.gemm { 256 } else { (16384 / (self.block_len() * size_of::<T>())).max(4) }
    }

    /// How many of `rows` go in one parallel task against `columns` columns. It follows from the
    /// problem alone, so results do not depend on the number of threads.
    pub fn task_rows(&self, rows: usize, columns: usize) -> usize {
        if self.gemm {
            return 256;
        }
        // A task reads every block from memory, which takes many rows to pay for.
        let least = (rows / 16).clamp(16, 256);
        ((2e6 / (self.cost * columns as f64)) as usize).clamp(least, 1024).next_multiple_of(16)
    }
}

impl Leaf {
    fn bare(measure: &Measure, layout: Layout) -> Self {
        let (maps, origins) = Default::default();
        Self { measure: measure.clone(), maps, layout, width: 0, table: Arc::new(Matrix::zeros(0, 0)), origins }
    }

    /// The leaf and the cost of one of its entries.
    fn new(measure: &Measure, maps: &[AnyMap], data: Data<'_>, compute: &Compute) -> Result<(Self, f64)> {
        let (mut buffer, mut spare) = (RowBuf::default(), Spare::default());
        let shape = maps.iter().try_fold(data.shape(), |shape, map| map.width(shape).map(Shape::Numbers))?;
        let width = shape.width().unwrap_or(0);
        let (mut sparse, mut stored) = (false, 0.0);
        let sampled = data.len().min(8);
        for index in (0..sampled).map(|step| step * data.len() / sampled) {
            AnyMap::through(maps, data.row(index, &mut buffer), &mut spare, &mut |row, _| {
                sparse = row.is_sparse();
                stored += (row.values().len() + row.text().len()) as f64 / sampled as f64;
            });
        }
        let by_gemm = compute.paths.gemm.unwrap_or(width > GEMM_WIDTH);
        // What the rows are matters, and not how they came: bits and one-hot columns often come dense.
        let mut background = None;
        if let (Data::Sparse(rows), []) = (data, maps) {
            sparse = compute.paths.sparse.unwrap_or(is_sparse(width, rows.parts().2.len() / rows.len().max(1)));
            stored = if sparse { stored } else { width as f64 };
        } else if maps.is_empty() && by_gemm && compute.paths.sparse != Some(false) {
            background = Background::of(data, measure);
            (sparse, stored) = background.as_ref().map_or((sparse, stored), |own| (true, own.departures as f64));
        }
        let (layout, cost) = match measure {
            Measure::Text(_) => (Layout::Letters, 64.0 + 32.0 * stored * stored),
            Measure::Rows(_) => (Layout::Sparse, 256.0 + 32.0 * width as f64),
            _ if sparse || shape == Shape::Text => (Layout::Sparse, 96.0 + 2.0 * stored),
            Measure::Dot | Measure::SquaredDistance if by_gemm => (Layout::Gemm, stored),
            Measure::Terms(_) => (Layout::Strips, 8.0 * stored),
            _ => (Layout::Strips, stored),
        };
        let mut leaf = Self { maps: maps.to_vec(), width, ..Self::bare(measure, layout) };
        if !sparse && width > 2 * data.shape().width().unwrap_or(0) {
            let what = || format!("a feature map of {width} columns on {} rows", data.len());
            compute.afford(8.0 * width as f64 * data.len() as f64, what, "use a narrower map")?;
        }
        if let Measure::TextFeatures(extract) = measure {
            // Each takes a key and a value in both precisions, and again in their inverted indices.
            let what = || format!("the substrings of {} strings", data.len());
            compute.afford(96.0 * count_features(&**extract, data), what, "use fewer or shorter strings")?;
        }
        if let Measure::Rows(_) = measure {
            let what = || format!("a closure on rows of {width} columns");
            compute.afford(64.0 * width as f64, what, "write the kernel as a `Term` or a `Formula`")?;
        }
        if let Some(Background { values, .. }) = background {
            leaf.origins = [values.clone(), values];
        } else if leaf.is_dense() && leaf.is_distance() {
            leaf.origins = origins(&leaf, data, compute.arch());
        }
        Ok((leaf, cost))
    }

    pub fn is_dense(&self) -> bool {
        matches!(self.layout, Layout::Strips | Layout::Gemm)
    }

    pub fn is_distance(&self) -> bool {
        matches!(self.measure, Measure::SquaredDistance | Measure::L1Distance)
    }

    pub fn origin<T: Float>(&self) -> &[f64] {
        &self.origins[size_of::<T>() / 8]
    }
}

/// About how many features all of the strings have, from the number for each byte in a few of them.
fn count_features(extract: &FeaturesFn, data: Data<'_>) -> f64 {
    let (mut buffer, mut features) = (RowBuf::default(), Vec::new());
    let (mut count, mut sampled_bytes, mut bytes) = (0, 0, 0);
    for index in 0..data.len() {
        let text = data.row(index, &mut buffer).text();
        bytes += text.len();
        if index.is_multiple_of(data.len().div_ceil(8)) {
            text_features(extract, &text.chars().collect::<Vec<_>>(), &mut features);
            count += features.len();
            sampled_bytes += text.len();
        }
    }
    bytes as f64 * count as f64 / sampled_bytes.max(1) as f64
}
