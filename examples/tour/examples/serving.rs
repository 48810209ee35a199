//! One loaded model answers single rows on several threads, as a server would have it.

use mercer_io::{Input, ModelFile};
use mercer_models::Svc;
use mercer_models::kernels::rbf;
use mercer_tour::{Result, rings};

fn main() -> Result {
    let (points, labels) = rings(400, 0.3, 0);
    let bytes = mercer_io::to_bytes(&*Svc::new(rbf(0.5)).fit(&points, &labels)?, &Input::Plain)?;
    let model = &*ModelFile::from_bytes(&bytes)?.model;

    std::thread::scope(|scope| {
        for seed in 1..=4 {
            scope.spawn(move || {
                // With a scratch of its own, a thread takes no lock and allocates nothing.
                let (mut scratch, (requests, truth)) = (model.scratch(), rings(1000, 0.2, seed));
                for (row, label) in requests.iter_rows().zip(truth) {
                    let class = model.predict_row(row, &mut scratch).expect("two finite numbers").class;
                    assert_eq!(class.map(|class| model.classes()[class].as_str()), Some(label));
                }
            });
        }
    });

    // A bad request is an error, and the model goes on.
    assert!(model.predict_row(&[f64::NAN, 0.0], &mut model.scratch()).is_err());
    assert!(model.predict_row(&[1.0], &mut model.scratch()).is_err());
    println!("4 threads each answered 1,000 rows, all correctly");
    Ok(())
}
