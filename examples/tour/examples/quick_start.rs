//! Cross-validate a classifier, fit it, save it and load it again.

use mercer::prelude::*;
use mercer::selection::Evaluation;
use mercer_tour::{Result, rings};

fn main() -> Result {
    let (points, labels) = rings(200, 0.3, 0);
    let (svc, context) = (Svc::new(rbf(0.5)).c(10.0), Context::default());

    let classes = Classes::from_text(&labels);
    let dataset = Dataset::new(&points, &classes)?;
    let folds = cross_validate(&svc, &dataset, &Folds::suited_to(&dataset, 5, 0)?, &context)?;
    let accuracy = Evaluation::pooled(&folds).and_then(|all| all.metric(Metric::Accuracy)).ok_or("no folds")?;
    println!("held-out accuracy: {accuracy:.3}");
    assert!(accuracy > 0.98);

    let model = svc.fit(&points, &labels)?;
    let new = [[0.0, 0.9], [1.5, -1.5]];
    assert_eq!(model.predict(&new)?, ["inner", "outer"]);

    let loaded = ModelFile::from_bytes(&mercer::to_bytes(&model, &Input::Plain)?)?.into_classifier::<String>()?;
    assert_eq!(loaded.predict(&new)?, ["inner", "outer"]);
    assert_eq!(loaded.decision_function(&new)?, model.decision_function(&new)?);
    Ok(())
}
