//! C-SVC, ν-SVC and the hard margin, one-vs-one. For a pair of classes, yᵢ = ±1 and Qᵢⱼ = yᵢ yⱼ K(xᵢ, xⱼ).
//!
//! ```text
//! C-SVC   min  ½ αᵀQα - eᵀα    subject to  yᵀα = 0,              0 ≤ αᵢ ≤ C wᵢ
//! ν-SVC   min  ½ αᵀQα          subject to  yᵀα = 0,  eᵀα = ν l,  0 ≤ αᵢ ≤ wᵢ
//! C = ∞   min  ½ αᵀQα          subject to  yᵀα = 0,  eᵀα = 2,    0 ≤ αᵢ
//! ```
//!
//! The solver's variables are βᵢ = yᵢ αᵢ, and the decision function is Σ βᵢ K(xᵢ, x) + b. Two equality
//! constraints fix the sum of each class, which makes it a group. β and b are then divided by the
//! margin ρ, as in LIBSVM.

mod on_centers;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mercer_gram::{Expansion, Submatrix};
use mercer_kernels::{AnyKernel, Matrix};
use mercer_solvers::Report;
use mercer_solvers::qp::{Problem, Tolerance, Variable};

use super::calibration::held_out_scores;
use super::pairwise::{coefficient_column, pairs};
use super::{Sigmoid, SvcModel, Ties};
use crate::Grid;
use crate::core::classes::Grouped;
use crate::toolkit::Dual;
use crate::toolkit::training::Training;
use crate::toolkit::{Bounds, parameters, register, require};
use crate::{Centers, ClassWeights, Context, Dataset, Error, Fit, Model, Parameters, Result};

/// The struct of a classifier: its own parameters among those that both have.
macro_rules! classifier {
    ($(#[$doc:meta])* $type:ident { $(#[doc = $help:expr])* $own:ident = $default:literal => $bounds:expr, $($more:tt)* } => $formulation:expr) => {
        parameters! {
            $(#[$doc])*
            $type {
                /// The kernel. The default is RBF with an automatic gamma.
                kernel: AnyKernel = AnyKernel::default(),
                $(#[doc = $help])*
                $own: f64 = $default => $bounds,
                /// How much each class counts.
                class_weights: ClassWeights = ClassWeights::None,
                /// Whether to calibrate probabilities by Platt scaling, which takes five more solves a pair of classes.
                probability: bool = false,
                /// How a tied vote is settled.
                ties: Ties = Ties::Score,
                /// The KKT violation at which the solver stops, in units of the margin.
                tolerance: f64 = 1e-3 => Bounds::POSITIVE,
                /// Whether the exact solver uses the shrinking heuristic. It changes only the speed.
                shrinking: bool = true,
                $($more)*
            }
        }

        impl $type {
            /// Fits on the same rows as `earlier`, with a warm start from its solution unless it is on centers.
            pub fn refit(&self, dataset: &Dataset<'_>, earlier: Option<&SvcModel>, context: &Context) -> Result<SvcModel> {
                self.validate()?;
                let Self { probability, ties, tolerance, shrinking, .. } = *self;
                let formulation: fn(&Self) -> (Margin, &Centers) = $formulation;
                let (margin, centers) = formulation(self);
                let trainer = Trainer { margin, probability, ties, tolerance, shrinking, dataset, context };
                trainer.fit(&self.kernel, centers, &dataset.grouped(&self.class_weights)?, earlier)
            }
        }

        impl Fit for $type {
            type Model = SvcModel;

            fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<SvcModel> {
                self.refit(dataset, None, context)
            }
        }
    };
}

classifier! {
    /// C-support vector classification (Cortes and Vapnik, 1995), one-vs-one:
    /// minimise |w|² / 2 + C Σ weight × hinge loss.
    #[doc(alias("SVM", "C-SVC", "support vector machine"))]
    Svc {
        /// The regularization parameter: the penalty on margin errors. Infinity asks for a hard margin.
        c = 1.0 => Bounds::POSITIVE_OR_INFINITE,
        /// The rows that the function is built on. M of them take time of order M a row, and memory of order M².
        centers: Centers = Centers::All,
    } => |svc| (Margin::of_c(svc.c), &svc.centers)
}

classifier! {
    /// nu-support vector classification (Schölkopf and others, "New support vector algorithms", 2000).
    NuSvc {
        /// At most this share of rows are margin errors, and at least this share are support vectors.
        nu = 0.5 => Bounds::FRACTION,
    } => |svc| (Margin::Nu { nu: svc.nu }, &Centers::All)
}

register! {
    "svc", "C-support vector classification", Svc, Classification,

    fn needs_only_gram(&self) -> bool {
        self.centers == Centers::All
    }

    fn refit_model(&self, dataset: &Dataset<'_>, earlier: &dyn Model, context: &Context) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.refit(dataset, earlier.downcast(), context)?))
    }

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        Grid::class_weights().axis("C", [0.1, 1.0, 10.0, 100.0])
    }
}

register! {
    "nu-svc", "nu-support vector classification", NuSvc, Classification,

    fn needs_only_gram(&self) -> bool {
        true
    }

    fn refit_model(&self, dataset: &Dataset<'_>, earlier: &dyn Model, context: &Context) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.refit(dataset, earlier.downcast(), context)?))
    }

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        Grid::class_weights().axis("nu", [0.7, 0.5, 0.3, 0.15, 0.05])
    }
}

#[derive(Debug, Clone, Copy)]
enum Margin {
    Soft {
        c: f64,
    },
    Nu {
        nu: f64,
    },
    /// Solved as the nearest points of the classes' convex hulls (Bennett and Bredensteiner,
    /// 2000). Unlike the usual dual, that is bounded when the classes overlap.
    Hard,
}

impl Margin {
    fn of_c(c: f64) -> Self {
        if c.is_finite() { Self::Soft { c } } else { Self::Hard }
    }
}

struct Trainer<'a> {
    margin: Margin,
    probability: bool,
    ties: Ties,
    tolerance: f64,
    shrinking: bool,
    dataset: &'a Dataset<'a>,
    context: &'a Context,
}

/// The rows of two classes: those of the first, negative one, then those of the second.
struct Pair<'a> {
    names: (&'a String, &'a String),
    rows: Vec<usize>,
    negatives: usize,
}

impl<'a> Pair<'a> {
    fn new(Grouped { names, members, .. }: &'a Grouped, (a, b): (usize, usize)) -> Self {
        Self {
            names: (&names[a], &names[b]),
            rows: [&members[a][..], &members[b]].concat(),
            negatives: members[a].len(),
        }
    }
}

/// One pair's solution, over all of the pair's rows.
struct BinarySolution {
    coefficients: Vec<f64>,
    scores: Vec<f64>,
    intercept: f64,
    report: Report,
}

/// What is kept of a [`BinarySolution`].
struct SparseSolution {
    /// (row, whether it is of the second class, coefficient) for each support vector.
    support: Vec<(usize, bool, f64)>,
    intercept: f64,
    report: Report,
    sigmoid: Option<Sigmoid>,
}

/// Holds the pairs' solutions to the memory budget. Their number grows with the square of the classes.
struct PairMemory<'a> {
    classes: usize,
    bytes: AtomicUsize,
    context: &'a Context,
}

impl<'a> PairMemory<'a> {
    const REMEDY: &'static str = "use fewer classes, or ridge-classifier, which has no pairs";

    fn new(classes: usize, context: &'a Context) -> Result<Self> {
        let memory = Self { classes, bytes: AtomicUsize::new(0), context };
        // Each solution is moved between lists, which grow by doubling.
        memory.take(classes * (classes - 1) / 2 * 4 * size_of::<SparseSolution>()).map(|()| memory)
    }

    fn add(&self, support: &[(usize, bool, f64)]) -> Result<()> {
        self.take(size_of_val(support))
    }

    fn take(&self, bytes: usize) -> Result<()> {
        let total = bytes + self.bytes.fetch_add(bytes, Relaxed);
        if total <= self.context.compute.memory {
            return Ok(());
        }
        let what = || format!("a classifier for each pair of {} classes", self.classes);
        Ok(self.context.compute.afford(total as f64, what, Self::REMEDY)?)
    }
}

impl Trainer<'_> {
    fn fit(
        &self,
        kernel: &AnyKernel,
        centers: &Centers,
        grouped: &Grouped,
        earlier: Option<&SvcModel>,
    ) -> Result<SvcModel> {
        let Grouped { names, members, .. } = grouped;
        // A class's only row cannot be held out. A few such rows do no harm, but most must be tested.
        let singletons: Vec<usize> = (0..names.len()).filter(|&class| members[class].len() == 1).collect();
        if self.probability && 2 * singletons.len() >= members.iter().map(Vec::len).sum() {
            return Err(Error::TooFewToCalibrate(names[singletons[0]].clone()));
        }
        if *centers != Centers::All {
            let c = if let Margin::Soft { c } = self.margin { c } else { f64::INFINITY };
            require(c.is_finite(), "C", "finite for a model on centers", c)?;
            return self.fit_on_centers(kernel, centers, c, grouped);
        }
        let earlier = earlier.filter(|earlier| earlier.classes() == names);
        let memory = PairMemory::new(names.len(), self.context)?;
        let size = |&(a, b): &(usize, usize)| members[a].len() + members[b].len();
        // The largest pairs go first, so that the threads finish together.
        let mut order: Vec<(usize, (usize, usize))> = pairs(names.len()).enumerate().collect();
        order.sort_by_key(|entry| std::cmp::Reverse(size(&entry.1)));
        Training::with(kernel, self.dataset, true, self.context, |training| {
            let gram = &training.gram;
            let work = order.iter().map(|entry| Dual::work(gram, size(&entry.1)) + 1e5).sum();
            let wanted = Submatrix::useful_memory(gram, size(&order[0].1));
            let mut solved =
                self.context.share_out("class pairs", (order.len(), work, wanted), |turn, allowance| {
                    let (number, (a, b)) = order[turn];
                    let pair = Pair::new(grouped, (a, b));
                    let guess = earlier.map_or(vec![0.0; pair.rows.len()], |earlier| {
                        earlier.pair_coefficients((a, b), &pair.rows, pair.negatives)
                    });
                    let weights: Vec<f64> = pair.rows.iter().map(|&row| grouped.weights[row]).collect();
                    let mut dual = Dual::new(gram, pair.rows.clone(), allowance);
                    let whole = self.solve_pair(&mut dual, &pair, &weights, &guess, true)?;
                    let refit = |weights: &[f64]| {
                        Ok(self.solve_pair(&mut dual, &pair, weights, &whole.coefficients, false)?.scores)
                    };
                    let sigmoid = self.calibrate(&pair, &weights, &whole.scores, number, refit)?;
                    let support = whole.coefficients.iter().enumerate().filter(|entry| *entry.1 != 0.0);
                    let support: Vec<_> =
                        support.map(|(place, &value)| (pair.rows[place], place >= pair.negatives, value)).collect();
                    memory.add(&support)?;
                    Ok((number, SparseSolution { support, intercept: whole.intercept, report: whole.report, sigmoid }))
                })?;
            solved.sort_by_key(|entry| entry.0);
            self.assemble(training, grouped, &solved.into_iter().map(|entry| entry.1).collect::<Vec<_>>())
        })
    }

    /// Solves the dual of one pair. A row of weight 0 is held out: its α is 0, but it gets a decision value.
    fn solve_pair(
        &self,
        dual: &mut Dual<'_>,
        pair: &Pair<'_>,
        weights: &[f64],
        guess: &[f64],
        is_whole: bool,
    ) -> Result<BinarySolution> {
        let names = || (pair.names.0.clone(), pair.names.1.clone());
        let [negative, positive] =
            [&weights[..pair.negatives], &weights[pair.negatives..]].map(|side| side.iter().sum::<f64>());
        // The variables are β = y α. Without C, each class has a sum of its own.
        let (c, class_sum) = match self.margin {
            Margin::Soft { c } => (c, None),
            Margin::Hard => (f64::INFINITY, Some(1.0)),
            Margin::Nu { nu } => {
                let most = 2.0 * negative.min(positive) / (negative + positive);
                if is_whole && nu > most * (1.0 + 1e-12) {
                    return Err(Error::InfeasibleNu { nu, most: (most * 1e4).floor() / 1e4, pair: names() });
                }
                (1.0, Some(nu.min(most) * (negative + positive) / 2.0))
            }
        };
        let scale = warm_start_scale(guess, weights, c, class_sum);
        let variables = (0..pair.rows.len()).map(|row| {
            let is_positive = row >= pair.negatives;
            let bound = if weights[row] > 0.0 { c * weights[row] } else { 0.0 };
            let (sign, bounds) = if is_positive { (1.0, 0.0..=bound) } else { (-1.0, -bound..=0.0) };
            let (target, group) = if class_sum.is_some() { (0.0, u8::from(!is_positive)) } else { (sign, 0) };
            Variable { group, guess: scale * guess[row], ..Variable::new(row, target, bounds) }
        });
        let problem = Problem { variables: variables.collect(), sums: class_sum.map_or([0.0; 2], |sum| [sum, -sum]) };
        let tolerance =
            if class_sum.is_some() { Tolerance::OfMargin(self.tolerance) } else { Tolerance::Absolute(self.tolerance) };
        let solution = dual.solve(&problem, tolerance, self.shrinking, self.context).map_err(|error| {
            match (error, self.margin) {
                (mercer_solvers::Error::NoMargin, Margin::Nu { nu }) => Error::NoMargin { nu, pair: names() },
                (mercer_solvers::Error::NoMargin, _) => Error::Inseparable(names().0, names().1),
                (error, _) => error.into(),
            }
        })?;
        // Rescale so that the margin lies at scores -1 and 1. A solve cut short may have none yet.
        let [first, second] = solution.offsets;
        let (margin, offset) =
            if class_sum.is_some() { (0.5 * (second - first), 0.5 * (first + second)) } else { (1.0, first) };
        let margin = if margin > 0.0 { margin } else { 1.0 };
        Ok(BinarySolution {
            coefficients: solution.coefficients.iter().map(|value| value / margin).collect(),
            scores: solution.products.iter().map(|product| (product + offset) / margin).collect(),
            intercept: offset / margin,
            report: solution.report.usable(1.0)?,
        })
    }

    /// Platt scaling, if it is asked for. `refit` gives the pair's decision values under other `weights`.
    fn calibrate(
        &self,
        pair: &Pair<'_>,
        weights: &[f64],
        scores: &[f64],
        number: usize,
        refit: impl FnMut(&[f64]) -> Result<Vec<f64>>,
    ) -> Result<Option<Sigmoid>> {
        if !self.probability {
            return Ok(None);
        }
        let scores = held_out_scores(scores, pair.negatives, weights, &mut self.context.rng(number as u64), refit)?;
        // Class weights stay out of this, so that probabilities follow the real shares of the classes.
        let weights: Vec<f64> = pair.rows.iter().map(|&row| self.dataset.weight(row)).collect();
        Ok(Some(Sigmoid::fit(&scores, pair.negatives, &weights)))
    }

    /// Gathers the pairs' support vectors by class, each once.
    fn assemble(&self, training: &Training<'_>, grouped: &Grouped, solved: &[SparseSolution]) -> Result<SvcModel> {
        let count = grouped.names.len();
        let mut places = vec![None; self.dataset.len()];
        solved.iter().flat_map(|pair| &pair.support).for_each(|entry| places[entry.0] = Some(0));
        let kept: Vec<Vec<usize>> = grouped
            .members
            .iter()
            .map(|rows| rows.iter().copied().filter(|&row| places[row].is_some()).collect())
            .collect();
        let support = kept.concat();
        support.iter().enumerate().for_each(|(place, &row)| places[row] = Some(place));
        let what = || format!("a classifier of {count} classes with {} support vectors", support.len());
        self.context.compute.afford(8.0 * (support.len() * (count - 1)) as f64, what, PairMemory::REMEDY)?;
        let mut coefficients = Matrix::zeros(support.len(), count - 1);
        for ((a, b), pair) in pairs(count).zip(solved) {
            for &(row, is_second, value) in &pair.support {
                coefficients[(
                    places[row].unwrap_or(0),
                    if is_second { coefficient_column(b, a) } else { coefficient_column(a, b) },
                )] = value;
            }
        }
        let expansion =
            Expansion::grouped(training.basis(&support)?, coefficients, kept.iter().map(Vec::len).collect(), 1.0)?;
        let shifts = training.shifts(&expansion)?;
        let intercepts = solved.iter().zip(shifts).map(|(pair, shift)| pair.intercept - shift);
        let mut model = SvcModel::new(
            grouped.names.clone(),
            expansion,
            intercepts.collect(),
            solved.iter().map(|pair| pair.sigmoid).collect(),
            self.ties,
        )?;
        (model.support, model.reports) = (support, solved.iter().map(|pair| pair.report).collect());
        Ok(model)
    }
}

/// The factor that fits an earlier solution to new bounds or sums.
fn warm_start_scale(guess: &[f64], weights: &[f64], c: f64, class_sum: Option<f64>) -> f64 {
    let shares =
        || guess.iter().zip(weights).filter(|entry| *entry.1 > 0.0).map(|(value, weight)| value.abs() / weight);
    let largest = shares().fold(0.0, f64::max);
    match class_sum {
        _ if largest == 0.0 => 1.0,
        Some(sum) => 2.0 * sum / guess.iter().map(|value| value.abs()).sum::<f64>(),
        // Where many rows sat at the old bound, they are likely to sit at the new one.
        None if 4 * shares().filter(|&share| share >= largest * (1.0 - 1e-9)).count()
            > shares().filter(|&share| share > 0.0).count() =>
        {
            c / largest
        }
        None => (c / largest).min(1.0),
    }
}
