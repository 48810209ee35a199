//! Gradients by a kernel's parameters.
//!
//! A parameter is a plain `f64` inside a formula, so it cannot be a dual number. But most only scale
//! something: a column, a formula's argument or its value. Comparing the kernel with two close
//! neighbours shows which, and one pass over the pairs then serves them all, exactly. Each of the
//! rest takes two passes more, for a central difference.

use std::ops::Range;

use faer::{ColRef, MatRef};
use mercer_kernels::engine::Compiled;
use mercer_kernels::form::Measure;
use mercer_kernels::maps::Divide;
use mercer_kernels::registry::{Domain, Setting};
use mercer_kernels::{AnyKernel, AnyMap, Data, Matrix};
use pulp::Arch;

use super::pairs::{Pairs, Weights};
use super::side::{Gathered, Side};
use super::tape::{Effects, Step, Tape, dot};
use super::{gather, precomputed, require_finite};
use crate::engine::Block;
use crate::gram::Source;
use crate::{Basis, Compute, Error, Gram, Measured, Result};

/// The relative steps to the neighbours that are compared, and to those that are differenced.
const PROBE_STEP: f64 = 1e-6;
const WHOLE_STEP: f64 = 1e-4;

/// The derivatives of weighted sums of one kernel's values by some of its parameters.
pub struct Derivatives {
    kernel: AnyKernel,
    tape: Tape,
    count: usize,
    scales: Vec<Scales>,
    /// Each with its parameter's place.
    influences: Vec<(usize, Influence)>,
}

/// One map that divides by length scales, on the way to one leaf.
struct Scales {
    leaf: usize,
    /// How many of the leaf's maps there are up to this one, and with it.
    depth: usize,
    /// (the parameter's place, its column, its value).
    columns: Vec<(usize, usize, f64)>,
}

/// One way in which a parameter changes the kernel.
enum Influence {
    /// It scales a step's value and its argument at these rates.
    Step(usize, Effects),
    /// It changes a leaf's maps: these are theirs above and below, and the gap between the two.
    Maps(usize, [Vec<AnyMap>; 2], f64),
    /// Nothing simpler is known than the kernels above and below, and the gap between the two.
    Whole([AnyKernel; 2], f64),
}

impl Derivatives {
    /// For a kernel without automatic parameters, by those with these [full names](AnyKernel::parameters).
    pub fn new(kernel: &AnyKernel, names: &[&str]) -> Result<Self> {
        let (tape, mut settings) = (Tape::new(&kernel.bound_form()?), kernel.parameters());
        settings.sort_by(|a, b| a.name.cmp(&b.name));
        let mut own = Self { kernel: kernel.clone(), tape, count: names.len(), scales: vec![], influences: vec![] };
        let mut labelled = Vec::new();
        for (place, &name) in names.iter().enumerate() {
            let found = settings.binary_search_by(|setting| setting.name.as_str().cmp(name));
            let setting = &settings[found.map_err(|_| Error::Mismatch(format!("`{kernel}` has no `{name}`")))?];
            if name.starts_with("length_scales") {
                labelled.push((name, setting.value.unwrap_or(1.0) * (place + 2) as f64));
                continue;
            }
            let influences = match own.simple_influences(setting)? {
                Some(influences) if !influences.is_empty() => influences,
                _ => vec![whole_influence(kernel, setting)?],
            };
            own.influences.extend(influences.into_iter().map(|influence| (place, influence)));
        }
        if !labelled.is_empty() {
            own.find_scales(&Tape::new(&kernel.with_all(&labelled)?.form()));
        }
        Ok(own)
    }

    /// Finds the length scales by a tape on which each was multiplied by its place plus 2.
    fn find_scales(&mut self, labelled: &Tape) {
        for (leaf, (own, other)) in self.tape.leaves.iter().zip(&labelled.leaves).enumerate() {
            for (depth, (own, other)) in (1..).zip(own.maps.iter().zip(&other.maps)) {
                let Some((own, other)) = own.downcast::<Divide>().zip(other.downcast::<Divide>()) else { continue };
                let label = |(column, (&value, other)): (usize, (&f64, &f64))| {
                    Some((((other / value).round() as usize).checked_sub(2)?, column, value))
                };
                let columns: Vec<_> = own.scales.iter().zip(&other.scales).enumerate().filter_map(label).collect();
                if !columns.is_empty() {
                    self.scales.push(Scales { leaf, depth, columns });
                }
            }
        }
    }

    /// All that a parameter does, if that can be told from its neighbours' tapes.
    fn simple_influences(&self, setting: &Setting) -> Result<Option<Vec<Influence>>> {
        let is_plain =
            |measure: &Measure| matches!(measure, Measure::Dot | Measure::SquaredDistance | Measure::L1Distance);
        if self.tape.has_ratios() || !self.tape.leaves.iter().all(|leaf| is_plain(&leaf.measure)) {
            return Ok(None);
        }
        let (kernels, gap) = neighbours(&self.kernel, setting, PROBE_STEP)?;
        let [above, below] = kernels.map(|kernel| Tape::new(&kernel.form()));
        if [&above, &below].iter().any(|tape| tape.steps.len() != self.tape.steps.len()) {
            return Ok(None);
        }
        let mut influences = Vec::new();
        for (index, step) in self.tape.steps.iter().enumerate() {
            let rates = match (step, &above.steps[index], &below.steps[index]) {
                (Step::Constant(_), Step::Constant(above), Step::Constant(below)) => {
                    Some(Effects { by_output: (above - below) / gap, by_input: 0.0 })
                }
                (Step::Mapped(_, own), Step::Mapped(_, above), Step::Mapped(_, below)) => {
                    scaling_rates([&**own, &**above, &**below], gap)
                }
                (&Step::Leaf(leaf), &Step::Leaf(high), &Step::Leaf(low)) => {
                    let maps = [above.leaves[high].maps.clone(), below.leaves[low].maps.clone()];
                    if format!("{:?}", maps[0]) != format!("{:?}", maps[1]) {
                        influences.push(Influence::Maps(leaf, maps, gap));
                    }
                    continue;
                }
                (Step::Sum(_), Step::Sum(_), Step::Sum(_)) => continue,
                (Step::Product(_), Step::Product(_), Step::Product(_)) => continue,
                _ => None,
            };
            let Some(rates) = rates else { return Ok(None) };
            if rates.by_output != 0.0 || rates.by_input != 0.0 {
                influences.push(Influence::Step(index, rates));
            }
        }
        Ok(Some(influences))
    }

    /// The gradient of Σ weights_ij k(row i, row j) over i ≥ j, on the measured rows.
    pub fn of_lower_triangle(&self, measured: &Measured<'_>, weights: MatRef<'_, f64>) -> Result<Vec<f64>> {
        let gram = measured.gram(&self.kernel)?;
        let (n, compute) = (gram.len(), gram.compute());
        let (all, work) = ((0..n).collect::<Vec<_>>(), (gram.cost() + 16.0) * (n * n) as f64);
        let bands = || all.chunks(n.div_ceil(16).next_multiple_of(48));
        let mut gradient = self.differenced(|kernel| {
            let gram = measured.gram(kernel)?;
            let parts = compute.try_map(work, all.chunks(128), |band| {
                let block = gram.block(band, &all[band[0]..])?;
                let column =
                    |(&j, line): (&usize, &[f64])| weighted(weights.col(j).subrows(j, n - j), &line[j - band[0]..]);
                Ok::<f64, Error>(band.iter().zip(block.iter_rows()).map(column).sum())
            })?;
            Ok(parts.iter().sum())
        })?;
        let Source::Computed(engine) = gram.source::<f64>() else { return Err(precomputed()) };
        if self.needs_a_trace() {
            let z = Side::new(&self.tape, &self.wanted_leaves(), gram.data(), compute)?;
            let blocks = Block::all(engine, &all, compute);
            let parts = compute.try_map(work, bands(), |band| {
                let (first, x) = (band[0], z.facing(gram.data(), band[0]..band[0] + band.len())?);
                let (mut on_x, mut on_z) = ([x.blank()], [z.blank()]);
                let weights = Entries { weights: weights.transpose(), first, is_triangle: true };
                Pairs { engine, x: &x, first, z: &z, blocks: &blocks }.gather(&weights, &mut on_x, &mut on_z);
                let ([on_x], [on_z]) = (on_x, on_z);
                Ok::<_, Error>((self.of_side(&x, on_x, &[])?.0, on_z))
            })?;
            let mut on_z = z.blank();
            for (part, gathered) in &parts {
                add(&mut gradient, part);
                on_z.add(gathered);
            }
            add(&mut gradient, &self.of_side(&z, on_z, &[])?.0);
        }
        require_finite(&gradient).map(|()| gradient)
    }

    /// The gradient of Σ_ij weights_ij k(query i, center j) + Σ_i diagonal_i k(query i, query i), on
    /// this thread. `basis` has the same kernel, and `diagonal` may be empty. If there is room for it,
    /// the gradient by the centers is added to `by_centers`.
    pub fn of_cross(
        &self,
        basis: &Basis,
        queries: Data<'_>,
        (weights, diagonal): (MatRef<'_, f64>, &[f64]),
        by_centers: Option<&mut Matrix>,
        compute: &Compute,
    ) -> Result<Vec<f64>> {
        let centers = basis.rows().ok_or_else(precomputed)?;
        let mut gradient = self.differenced(|kernel| {
            let cross = Gram::new(kernel, centers, compute)?.cross::<f64>(queries)?;
            let own = if diagonal.is_empty() { vec![] } else { Gram::new(kernel, queries, compute)?.diagonal() };
            let lines = weights.row_iter().zip(cross.iter_rows());
            Ok(dot(diagonal, &own) + lines.map(|(weights, line)| weighted(weights.transpose(), line)).sum::<f64>())
        })?;
        if self.needs_a_trace() || by_centers.is_some() {
            let wanted: Vec<bool> = self.wanted_leaves().iter().map(|&wanted| wanted || by_centers.is_some()).collect();
            let z = Side::new(&self.tape, &wanted, centers, compute)?;
            let (weights, mut on_z) = (Entries { weights, first: 0, is_triangle: false }, [z.blank()]);
            let (x, mut on_x) = gather(basis, &z, queries, 0..queries.len(), (&weights, 1), &mut on_z)?;
            add(&mut gradient, &self.of_side(&x, on_x.remove(0), diagonal)?.0);
            let [on_z] = on_z;
            let (part, by_images) = self.of_side(&z, on_z, &[])?;
            add(&mut gradient, &part);
            if let Some(by_centers) = by_centers {
                add(by_centers.values_mut(), z.by_rows(by_images)?.values());
                require_finite(by_centers.values())?;
            }
        }
        require_finite(&gradient).map(|()| gradient)
    }

    fn needs_a_trace(&self) -> bool {
        !self.scales.is_empty() || self.influences.iter().any(|own| !matches!(own.1, Influence::Whole(..)))
    }

    /// Whether a parameter changes each leaf's images.
    fn wanted_leaves(&self) -> Vec<bool> {
        let is_wanted = |leaf: usize| {
            self.scales.iter().any(|scales| scales.leaf == leaf)
                || self.influences.iter().any(|own| matches!(own.1, Influence::Maps(changed, ..) if changed == leaf))
        };
        (0..self.tape.leaves.len()).map(is_wanted).collect()
    }

    /// The gradient's entries that are differences of the whole `sum`, and zeros for the others.
    fn differenced(&self, sum: impl Fn(&AnyKernel) -> Result<f64>) -> Result<Vec<f64>> {
        let mut gradient = vec![0.0; self.count];
        for (place, influence) in &self.influences {
            if let Influence::Whole([above, below], gap) = influence {
                gradient[*place] = (sum(above)? - sum(below)?) / gap;
            }
        }
        Ok(gradient)
    }

    /// One side's share of the gradient by the parameters, and the gradient by its images.
    fn of_side(
        &self,
        side: &Side<'_>,
        gathered: Gathered,
        diagonal: &[f64],
    ) -> Result<(Vec<f64>, Vec<Option<Matrix>>)> {
        let (effects, by_images) = side.finish(gathered, diagonal);
        let mut gradient = vec![0.0; self.count];
        for (place, influence) in &self.influences {
            gradient[*place] += match influence {
                Influence::Step(step, rates) => {
                    rates.by_output * effects[*step].by_output + rates.by_input * effects[*step].by_input
                }
                Influence::Maps(leaf, [above, below], gap) => {
                    let (above, below) = (side.through(above)?, side.through(below)?);
                    let changes = above.values().iter().zip(below.values()).map(|(above, below)| (above - below) / gap);
                    by_images[*leaf].iter().flat_map(Matrix::values).zip(changes).map(|(a, b)| a * b).sum()
                }
                Influence::Whole(..) => 0.0,
            };
        }
        for Scales { leaf, depth, columns } in &self.scales {
            let maps = &self.tape.leaves[*leaf].maps;
            let Some(mut slopes) = by_images[*leaf].clone() else { continue };
            for end in (depth + 1..=maps.len()).rev() {
                slopes = side.pull_back(&maps[..end], &slopes)?;
            }
            // With u = x / scale, du/dscale = -u / scale.
            for (images, slopes) in side.through(&maps[..*depth])?.iter_rows().zip(slopes.iter_rows()) {
                for &(place, column, scale) in columns {
                    gradient[place] -= images[column] * slopes[column] / scale;
                }
            }
        }
        Ok((gradient, by_images))
    }
}

/// The kernels with one parameter a little higher and a little lower, as far as its domain allows,
/// and the gap between the two values.
fn neighbours(kernel: &AnyKernel, setting: &Setting, share: f64) -> Result<([AnyKernel; 2], f64)> {
    let value = setting.value.unwrap_or(0.0);
    let step = share * if setting.domain == Domain::Real || value == 0.0 { value.abs().max(1.0) } else { value };
    let above = if setting.domain == Domain::Fraction { (value + step).min(1.0) } else { value + step };
    let below = if setting.domain == Domain::Real { value - step } else { (value - step).max(0.0) };
    Ok(([kernel.with(&setting.name, above)?, kernel.with(&setting.name, below)?], above - below))
}

/// A map such as a period's may magnify a step many times over, so a parameter of one takes a short step.
fn whole_influence(kernel: &AnyKernel, setting: &Setting) -> Result<Influence> {
    let (both, gap) = neighbours(kernel, setting, WHOLE_STEP)?;
    let maps = |kernel: &AnyKernel| {
        format!("{:?}", Vec::from_iter(Tape::new(&kernel.form()).leaves.into_iter().map(|leaf| leaf.maps)))
    };
    let (both, gap) =
        if maps(&both[0]) == maps(&both[1]) { (both, gap) } else { neighbours(kernel, setting, 0.1 * PROBE_STEP)? };
    Ok(Influence::Whole(both, gap))
}

/// The rate at which a parameter scales a formula's value or else its argument, if that is all
/// that tells the formulas above and below apart, at arguments of every size.
fn scaling_rates(formulas: [&dyn Compiled; 3], gap: f64) -> Option<Effects> {
    let arguments: Vec<f64> = std::iter::successors(Some(1e-40), |size| Some(size * 3.0)).take(168).collect();
    let [(values, slopes), (above, _), (below, _)] = formulas.map(|formula| {
        let (mut values, mut slopes) = (arguments.clone(), arguments.clone());
        formula.map_slopes(Arch::new(), &arguments, &mut values, &mut slopes);
        (values, slopes)
    });
    // The change, and the two that could explain it, each as a share of the formula's size there.
    let shares = |probe: usize| {
        let stretch = arguments[probe] * slopes[probe];
        let size = values[probe].abs() + stretch.abs();
        (1e-100..1e100)
            .contains(&size)
            .then(|| [above[probe] - below[probe], values[probe], stretch].map(|own| own / size))
    };
    let shares: Vec<[f64; 3]> = (0..arguments.len()).filter_map(shares).collect();
    let rate = |cause: usize| {
        let sum = |a: usize| shares.iter().map(|own| own[a] * own[cause]).sum::<f64>();
        let change = sum(0) / sum(cause);
        let is_explained = |own: &[f64; 3]| (own[0] - change * own[cause]).abs() <= 1e-6 * change.abs();
        (change.is_finite() && shares.iter().all(is_explained)).then_some(change / gap)
    };
    let of_output = rate(1).map(|by_output| Effects { by_output, by_input: 0.0 });
    of_output.or_else(|| rate(2).map(|by_input| Effects { by_output: 0.0, by_input }))
}

fn add(sums: &mut [f64], terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

fn weighted(weights: ColRef<'_, f64>, values: &[f64]) -> f64 {
    weights.iter().zip(values).map(|(weight, value)| weight * value).sum()
}

/// The weights of one sum, in a matrix whose row `first` is that of the pairs' first row.
struct Entries<'a> {
    weights: MatRef<'a, f64>,
    first: usize,
    /// Whether only the entries from the diagonal rightwards count.
    is_triangle: bool,
}

impl Weights for Entries<'_> {
    fn covers(&self, _: usize, rows: &Range<usize>, columns: &Range<usize>) -> bool {
        !self.is_triangle || self.first + rows.start < columns.end
    }

    fn write(&self, _: usize, row: usize, columns: Range<usize>, out: &mut [f64]) {
        let row = self.first + row;
        let line = self.weights.row(row).subcols(columns.start, columns.len());
        faer::RowMut::from_slice_mut(out).copy_from(line);
        if self.is_triangle {
            out[..row.saturating_sub(columns.start).min(columns.len())].fill(0.0);
        }
    }
}
