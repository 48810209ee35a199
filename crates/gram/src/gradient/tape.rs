//! A kernel's form as a list of steps, run forwards on dual numbers and backwards by the chain rule.

use std::sync::Arc;

use faer::linalg::matmul::dot::inner_prod;
use faer::{ColRef, Conj, RowRef};
use mercer_kernels::engine::{Compiled, vectorized};
use mercer_kernels::form::Measure;
use mercer_kernels::{AnyMap, Form};
use pulp::Arch;

/// One node of a form. Its numbers are those of earlier steps, or of a leaf.
pub(super) enum Step {
    Constant(f64),
    Leaf(usize),
    Mapped(usize, Arc<dyn Compiled>),
    Relative(usize, Arc<dyn Compiled>),
    Sum(Vec<usize>),
    Product(Vec<usize>),
}

/// A measure, and the maps that rows go through to reach it.
pub(super) struct Leaf {
    pub measure: Measure,
    pub maps: Vec<AnyMap>,
}

/// The last step is the kernel. Leaves are numbered from left to right, as in the engine's plan.
#[derive(Default)]
pub(super) struct Tape {
    pub steps: Vec<Step>,
    pub leaves: Vec<Leaf>,
}

impl Tape {
    pub fn new(form: &Form) -> Self {
        let mut tape = Self::default();
        tape.record(form, &[]);
        tape
    }

    fn record(&mut self, form: &Form, maps: &[AnyMap]) -> usize {
        let step = match form {
            Form::Needs(inner, _) | Form::Indefinite(inner) => return self.record(inner, maps),
            Form::After(inner, map) => return self.record(inner, &[maps, std::slice::from_ref(map)].concat()),
            Form::Constant(value) => Step::Constant(*value),
            Form::Mapped(inner, formula) => Step::Mapped(self.record(inner, maps), formula.clone()),
            Form::Relative(inner, ratio) => Step::Relative(self.record(inner, maps), ratio.clone()),
            Form::Sum(parts) => Step::Sum(parts.iter().map(|part| self.record(part, maps)).collect()),
            Form::Product(parts) => Step::Product(parts.iter().map(|part| self.record(part, maps)).collect()),
            Form::Measure(measure) => {
                self.leaves.push(Leaf { measure: measure.clone(), maps: maps.to_vec() });
                Step::Leaf(self.leaves.len() - 1)
            }
        };
        self.steps.push(step);
        self.steps.len() - 1
    }

    pub fn has_ratios(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Relative(..)))
    }
}

/// The derivatives of a weighted sum of kernel values by two changes to one step.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Effects {
    /// By the logarithm of a factor on a formula's value; or by a constant itself.
    pub by_output: f64,
    /// By the logarithm of a factor on a formula's argument.
    pub by_input: f64,
}

/// A ratio's value and its three derivatives, from its step, an entry's place and its argument there.
pub(super) type Relate<'a> = &'a dyn Fn(usize, &dyn Compiled, usize, f64) -> (f64, [f64; 3]);

/// What each step holds for some pairs of rows.
pub(super) struct Trace<'t> {
    tape: &'t Tape,
    arch: Arch,
    pub values: Vec<Vec<f64>>,
    /// Each formula's derivative by its argument, and a ratio's by the two sizes too.
    pub slopes: Vec<[Vec<f64>; 3]>,
    /// The derivative of the weighted sum by each step's values.
    pub adjoints: Vec<Vec<f64>>,
}

impl<'t> Trace<'t> {
    pub fn new(tape: &'t Tape, arch: Arch) -> Self {
        let count = tape.steps.len();
        let lists = || vec![Vec::new(); count];
        Self { tape, arch, values: lists(), slopes: vec![Default::default(); count], adjoints: lists() }
    }

    /// Evaluates `len` pairs, whose measures `measure` writes for each leaf.
    pub fn forward(&mut self, len: usize, measure: &mut dyn FnMut(usize, &mut [f64]), relate: Relate<'_>) {
        for (index, step) in self.tape.steps.iter().enumerate() {
            let (earlier, rest) = self.values.split_at_mut(index);
            let (out, slopes) = (&mut rest[0], &mut self.slopes[index]);
            out.resize(len, 0.0);
            self.adjoints[index].resize(len, 0.0);
            match step {
                Step::Constant(value) => out.fill(*value),
                Step::Leaf(leaf) => measure(*leaf, out),
                Step::Mapped(input, formula) => {
                    slopes[0].resize(len, 0.0);
                    formula.map_slopes(self.arch, &earlier[*input], out, &mut slopes[0]);
                }
                Step::Relative(input, ratio) => {
                    slopes.iter_mut().for_each(Vec::clear);
                    for (entry, out) in out.iter_mut().enumerate() {
                        let (value, own) = relate(index, &**ratio, entry, earlier[*input][entry]);
                        *out = value;
                        slopes.iter_mut().zip(own).for_each(|(slopes, slope)| slopes.push(slope));
                    }
                }
                Step::Sum(parts) | Step::Product(parts) => {
                    out.copy_from_slice(&earlier[parts[0]]);
                    for &part in &parts[1..] {
                        match step {
                            Step::Sum(_) => combine(self.arch, out, &earlier[part], |a, b| a + b),
                            _ => combine(self.arch, out, &earlier[part], |a, b| a * b),
                        }
                    }
                }
            }
        }
    }

    /// The weight of each pair's kernel value, to be written before [`Trace::backward`].
    pub fn weights(&mut self) -> &mut [f64] {
        self.adjoints.last_mut().map_or(&mut [], Vec::as_mut_slice)
    }

    /// Carries the weights down to the leaves, and adds to each step's `effects`. A step may have
    /// `further` weights on its own values.
    pub fn backward(&mut self, effects: &mut [Effects], further: &[Vec<f64>]) {
        for (index, step) in self.tape.steps.iter().enumerate().rev() {
            let (earlier, rest) = self.adjoints.split_at_mut(index);
            let own = &mut rest[0];
            if let Some(further) = further.get(index) {
                combine(self.arch, own, further, |a, b| a + b);
            }
            match step {
                Step::Constant(_) => effects[index].by_output += ColRef::from_slice(own).sum(),
                Step::Leaf(_) => {}
                Step::Mapped(input, _) | Step::Relative(input, _) => {
                    earlier[*input].copy_from_slice(own);
                    combine(self.arch, &mut earlier[*input], &self.slopes[index][0], |a, b| a * b);
                    effects[index].by_output += dot(own, &self.values[index]);
                    effects[index].by_input += dot(&earlier[*input], &self.values[*input]);
                }
                Step::Sum(parts) => parts.iter().for_each(|&part| earlier[part].copy_from_slice(own)),
                Step::Product(parts) => {
                    for &part in parts {
                        earlier[part].copy_from_slice(own);
                        for &other in parts.iter().filter(|&&other| other != part) {
                            combine(self.arch, &mut earlier[part], &self.values[other], |a, b| a * b);
                        }
                    }
                }
            }
        }
    }
}

/// Replaces each of `out` by `operation` of it and its counterpart.
pub(super) fn combine(arch: Arch, out: &mut [f64], other: &[f64], operation: impl Fn(f64, f64) -> f64) {
    vectorized(
        arch,
        #[inline(always)]
        || {
            for (out, &other) in out.iter_mut().zip(other) {
                *out = operation(*out, other);
            }
        },
    );
}

pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    inner_prod(RowRef::from_slice(left), Conj::No, ColRef::from_slice(right), Conj::No)
}
