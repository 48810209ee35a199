//! C-SVC on centers, one-vs-one. As in the exact model, a pair's function is built on rows of its own two classes.

use std::ops::Range;

use mercer_gram::{Expansion, Primal};
use mercer_kernels::{AnyKernel, Matrix};
use mercer_solvers::Report;
use mercer_solvers::hinge::{Problem, Term};

use super::{Pair, PairMemory, Trainer};
use crate::core::classes::Grouped;
use crate::svm::pairwise::{coefficient_column, pairs};
use crate::svm::{Sigmoid, SvcModel, centers};
use crate::toolkit::Landmarks;
use crate::{Centers, Context, Result};

/// Which centers stand in each class's group of the model.
struct Groups {
    /// The centers, group after group.
    centers: Vec<usize>,
    spans: Vec<Range<usize>>,
    /// Whether each group but the last holds all centers, so that a pair needs only its first class's.
    are_copies: bool,
}

impl Groups {
    fn new(landmarks: &Landmarks, choice: &Centers, grouped: &Grouped) -> Self {
        let ids = grouped.ids();
        let mut groups = vec![Vec::new(); grouped.names.len()];
        landmarks.rows.iter().enumerate().for_each(|(center, &row)| groups[ids[row]].push(center));
        // Given centers have no class, and pivoted ones explain the rows only all together.
        let are_copies = !matches!(choice, Centers::Uniform(_)) || groups.iter().any(Vec::is_empty);
        if are_copies {
            groups = vec![(0..landmarks.basis.len()).collect(); groups.len() - 1];
            groups.push(Vec::new());
        }
        let mut end = 0;
        let spans = groups.iter().map(|group| {
            end += group.len();
            end - group.len()..end
        });
        Self { spans: spans.collect(), centers: groups.concat(), are_copies }
    }

    /// Where each of a pair's coefficients goes in the model: (row, column).
    fn cells(&self, (a, b): (usize, usize)) -> impl Iterator<Item = (usize, usize)> {
        let second = if self.are_copies { 0..0 } else { self.spans[b].clone() };
        let first = self.spans[a].clone().map(move |place| (place, coefficient_column(a, b)));
        first.chain(second.map(move |place| (place, coefficient_column(b, a))))
    }
}

/// One pair's function.
struct PairFunction {
    coefficients: Vec<f64>,
    primal: Option<Primal>,
    intercept: f64,
    sigmoid: Option<Sigmoid>,
    report: Report,
}

impl Trainer<'_> {
    pub(super) fn fit_on_centers(
        &self,
        kernel: &AnyKernel,
        choice: &Centers,
        c: f64,
        grouped: &Grouped,
    ) -> Result<SvcModel> {
        let Grouped { names, members, .. } = grouped;
        let memory = PairMemory::new(names.len(), self.context)?;
        let landmarks = Landmarks::choose(kernel, choice, self.dataset, self.context)?;
        let groups = Groups::new(&landmarks, choice, grouped);
        memory.take(16 * groups.centers.len() * (names.len() - 1))?;
        let pairs: Vec<(usize, usize)> = pairs(names.len()).collect();
        let entries = |&(a, b): &(usize, usize)| (members[a].len() + members[b].len()) * groups.cells((a, b)).count();
        let work = 100.0 * landmarks.basis.cost() * pairs.iter().map(entries).sum::<usize>() as f64;
        let wanted = 8 * pairs.iter().map(entries).max().unwrap_or(0) + 48 * groups.cells(pairs[0]).count().pow(2);
        let solved = self.context.share_out("class pairs", (pairs.len(), work, wanted), |number, allowance| {
            let (a, b) = pairs[number];
            let own: Vec<usize> = groups.cells((a, b)).map(|cell| groups.centers[cell.0]).collect();
            let cache = self.context.compute.cache.map_or(allowance, |cache| cache.min(allowance));
            let context = self.context.clone().with_cache(cache);
            let pair = Pair::new(grouped, (a, b));
            let costs: Vec<f64> = pair.rows.iter().map(|&row| c * grouped.weights[row]).collect();
            let function = self.solve_on_centers(&landmarks.select(&own)?, &pair, &costs, number, &context)?;
            memory.take(function.primal.as_ref().map_or(0, |primal| 2 * size_of_val(primal.weights.values())))?;
            Ok(function)
        })?;

        let mut coefficients = Matrix::zeros(groups.centers.len(), names.len() - 1);
        for (&pair, function) in pairs.iter().zip(&solved) {
            groups.cells(pair).zip(&function.coefficients).for_each(|(cell, &value)| coefficients[cell] = value);
        }
        let Landmarks { basis, rows, .. } = &landmarks;
        let sizes = groups.spans.iter().map(Range::len).collect();
        let mut expansion = Expansion::grouped(basis.select(&groups.centers)?, coefficients, sizes, 1.0)?;
        if let Some(primal) = side_by_side(&solved) {
            expansion = expansion.with_primal(primal)?;
        }
        let intercepts = solved.iter().map(|function| function.intercept).collect();
        let sigmoids = solved.iter().map(|function| function.sigmoid).collect();
        let mut model = SvcModel::new(names.clone(), expansion, intercepts, sigmoids, self.ties)?;
        model.support = groups.centers.iter().filter_map(|&center| rows.get(center).copied()).collect();
        model.reports = solved.iter().map(|function| function.report).collect();
        Ok(model)
    }

    fn solve_on_centers(
        &self,
        landmarks: &Landmarks,
        pair: &Pair<'_>,
        costs: &[f64],
        number: usize,
        context: &Context,
    ) -> Result<PairFunction> {
        let terms = |costs: &[f64]| -> Vec<Term> {
            let (negative, positive) = costs.split_at(pair.negatives);
            let negative = negative.iter().map(|cost| Term { target: -1.0, lower: -cost, upper: 0.0 });
            negative.chain(positive.iter().map(|&cost| Term { target: 1.0, lower: 0.0, upper: cost })).collect()
        };
        let all = terms(costs);
        let problem = centers::problem(&all, self.tolerance);
        let data = self.dataset.data().select(&pair.rows);
        let (coordinates, (solution, sigmoid)) =
            centers::with_design(landmarks, data.view(), problem, context, |primal| {
                let whole = primal.hinge(problem, None)?;
                let refit = |costs: &[f64]| {
                    Ok(primal.hinge(Problem { terms: &terms(costs), ..problem }, Some(&whole.solution))?.scores)
                };
                let sigmoid = self.calibrate(pair, costs, &whole.scores, number, refit)?;
                Ok((whole.solution, sigmoid))
            })?;
        let weights = solution.coefficients.as_ref();
        Ok(PairFunction {
            coefficients: coordinates.coefficients(weights).into_values(),
            primal: coordinates.primal(weights),
            intercept: solution.intercepts[0],
            sigmoid,
            report: solution.report,
        })
    }
}

/// All pairs' weights, if they were all solved on the same explicit features.
fn side_by_side(solved: &[PairFunction]) -> Option<Primal> {
    let first = solved[0].primal.as_ref()?;
    let alike = solved.iter().map(|function| function.primal.as_ref().filter(|own| own.map == first.map));
    let all: Vec<&Primal> = alike.collect::<Option<_>>()?;
    let weights = Matrix::from_fn(first.weights.nrows(), all.len(), |feature, pair| all[pair].weights[(feature, 0)]);
    Some(Primal { map: first.map.clone(), weights })
}
