//! Records of typed values, as a service gets them.

use std::sync::Arc;

use mercer::prelude::*;
use mercer::table::Value;

use crate::{PENGUINS, assert_fails, assert_near};

const FIELDS: [&str; 8] =
    ["year", "species", "island", "bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g", "sex"];

/// The first row of the file, on any island.
fn first_penguin(island: &str) -> [Value<'_>; 8] {
    [2007.into(), "Adelie".into(), island.into(), 39.1.into(), 18.7.into(), 181.into(), 3750.into(), "male".into()]
}

fn trained(estimator: impl Estimator, target: &str) -> (ModelFile, mercer::TrainingData) {
    let data = read_dataset(PENGUINS, target).unwrap();
    let model = data.pipeline(estimator).fit_in(&data.view().unwrap(), &Context::default()).unwrap();
    (ModelFile::from_bytes(&mercer::to_bytes(&model, &data.input).unwrap()).unwrap(), data)
}

#[test]
fn a_record_gets_its_rows_label_and_probabilities_without_allocating() {
    let classifiers =
        [trained(Svc::default().probability(true), "species"), trained(KernelLogistic::default(), "species")];
    for (file, data) in classifiers {
        let expected = file.predict_proba(&data.dataset.data).unwrap();
        let mut predictor = RecordPredictor::new(Arc::new(file), FIELDS).unwrap().clone();
        let serve = move || {
            allocation_counter::measure(|| {
                let answer = predictor.predict(first_penguin("Torgersen")).unwrap();
                assert_eq!((answer.label, answer.class, answer.record.unseen().count()), (Some("Adelie"), Some(0), 0));
                assert_near(answer.probabilities.unwrap(), expected.row(0), 1e-9);

                let mut values = first_penguin("Anvers");
                values[6] = None::<u32>.into();
                let record = predictor.predict(values).unwrap().record;
                assert!(record.unseen().eq(["island"]) && record.imputed().eq(["body_mass_g"]));
            })
        };
        assert_eq!(std::thread::spawn(serve).join().unwrap().count_total, 0);
    }
}

#[test]
fn a_regression_gives_its_number_and_goes_on_after_a_bad_record() {
    let (file, data) = trained(Svr::default(), "body_mass_g");
    let mut predictor = RecordPredictor::new(&file, FIELDS).unwrap();
    assert_fails(predictor.predict(["soon"; 8]), "`year`");
    let answer = predictor.predict(first_penguin("Torgersen")).unwrap();
    assert_eq!((answer.label, answer.probabilities), (None, None));
    assert_near(answer.scores, &file.predict(&data.dataset.data).unwrap()[..1], 1e-6);
    assert_fails(RecordPredictor::new(&file, ["year"]), "no column `species`");
}
