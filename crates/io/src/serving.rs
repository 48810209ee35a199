//! A loaded model that answers one record at a time.

use std::borrow::Borrow;

use mercer_models::Scratch;

use crate::table::{Record, RecordEncoder, Value};
use crate::{ModelFile, Result};

/// A model of a table, prepared for records with the same fields. Keep one for each thread.
///
/// It holds the [`ModelFile`] itself, a reference to it or an `Arc` of it. A prediction takes no
/// lock and no other thread. With numbers, categories and dates it allocates nothing; a model of
/// strings grows its buffers to the longest so far.
#[derive(Debug)]
pub struct RecordPredictor<F> {
    file: F,
    encoder: RecordEncoder,
    scratch: Scratch,
}

/// A model's answer for one record.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct RecordPrediction<'a> {
    /// The predicted label, if the model has classes. With probabilities, it is the most probable.
    pub label: Option<&'a str>,
    /// That label's place among the model's classes.
    pub class: Option<usize>,
    /// The raw scores, which for a model without classes are the prediction.
    pub scores: &'a [f64],
    /// The probability of each class, if the model has them.
    pub probabilities: Option<&'a [f64]>,
    /// The record as the model saw it, which knows its unseen categories and imputed fields.
    pub record: Record<'a>,
}

impl<F: Borrow<ModelFile>> RecordPredictor<F> {
    /// A predictor for records with these fields, in this order. They match the training columns by
    /// name, and extra ones are ignored. It fails if one that the model reads is absent.
    pub fn new<S: AsRef<str>>(file: F, fields: impl IntoIterator<Item = S>) -> Result<Self> {
        let encoder = RecordEncoder::new(file.borrow().require_encoding()?, fields)?;
        let scratch = file.borrow().model.scratch();
        Ok(Self { file, encoder, scratch })
    }

    /// The answer for a value in each field. After an error it is ready for the next record.
    pub fn predict<'v, V: Into<Value<'v>>>(
        &mut self,
        values: impl IntoIterator<Item = V>,
    ) -> Result<RecordPrediction<'_>> {
        let model = &self.file.borrow().model;
        let record = self.encoder.encode(values)?;
        let prediction = model.predict_row(record, &mut self.scratch)?;
        Ok(RecordPrediction {
            label: prediction.class.map(|class| model.classes()[class].as_str()),
            class: prediction.class,
            scores: prediction.scores,
            probabilities: prediction.probabilities,
            record,
        })
    }
}

impl<F: Borrow<ModelFile> + Clone> Clone for RecordPredictor<F> {
    fn clone(&self) -> Self {
        Self { file: self.file.clone(), encoder: self.encoder.clone(), scratch: self.file.borrow().model.scratch() }
    }
}
