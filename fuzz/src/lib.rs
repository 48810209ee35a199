//! What the fuzz targets share. `docs/model-files.md` says how to run them.

use mercer_io::ModelFile;
use mercer_models::Context;
use mercer_models::kernels::{Matrix, OwnedData, RowBuf, Shape, SparseMatrix};

/// One thread and a small budget, so that a large allocation is a finding.
pub fn context() -> Context {
    Context::default().threads(1).memory(64 << 20)
}

/// Fails if an error would flood a terminal.
pub fn assert_brief(error: &dyn std::error::Error) {
    let length = error.to_string().chars().count();
    assert!(length <= 1000, "an error of {length} characters");
}

/// Two rows of this shape, in each storage that they fit.
pub fn queries(shape: Shape) -> Vec<OwnedData> {
    let Shape::Numbers(width) = shape else { return vec![OwnedData::Text(vec!["GATTACA é".into(), String::new()])] };
    let mut all =
        Vec::from_iter(SparseMatrix::from_parts(width, vec![0, 1, 1], vec![0], vec![0.5]).map(OwnedData::Sparse));
    if width <= 4096 {
        all.push(OwnedData::F64(Matrix::from_fn(2, width, |i, j| (i + j % 3) as f64)));
        all.push(OwnedData::F32(Matrix::from_fn(2, width, |i, j| (i + j % 3) as f32)));
    }
    all
}

/// Asks a model all that a user can. It may refuse, but not panic, hang or run out of memory.
pub fn exercise(file: &ModelFile) {
    let (model, context) = (&*file.model, context());
    _ = (model.summary(), model.score_names());
    let mut scratch = model.scratch();
    for rows in queries(model.shape()) {
        _ = model.predict_row(rows.view().row(0, &mut RowBuf::default()), &mut scratch);
        _ = model.predictions(rows.view(), &context);
        _ = model.deviations(rows.view(), &context);
        if let Ok(scores) = model.scores(rows.view(), &context) {
            _ = (model.class_scores_of(&scores), model.probabilities_of(&scores, &context));
        }
    }
    if let Some(encoding) = file.encoding() {
        for cell in ["1.5", "Dream", "2024-01-31", ""] {
            _ = file.predict_record(encoding.features().iter().map(|feature| (feature.name.as_str(), cell)));
        }
    }
    _ = mercer_io::libsvm::export(&mut std::io::sink(), model, &file.input, true);
    let saved = file.to_bytes().expect("what loads can be saved");
    ModelFile::from_bytes(&saved).expect("what was saved loads");
}
