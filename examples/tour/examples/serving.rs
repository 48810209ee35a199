//! One loaded model answers single records on several threads, as a server would have it.

use mercer::prelude::*;
use mercer::table::Value;
use mercer_tour::Result;

const FIELDS: [&str; 7] =
    ["island", "bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g", "sex", "year"];

/// What a request holds, in the types that a server would parse it into.
struct Request {
    island: &'static str,
    bill_mm: [f64; 2],
    flipper_mm: u32,
    mass_g: Option<u32>,
}

impl Request {
    fn values(&self) -> [Value<'_>; 7] {
        let [length, depth] = self.bill_mm.map(Value::from);
        [self.island.into(), length, depth, self.flipper_mm.into(), self.mass_g.into(), Value::Missing, 2009.into()]
    }
}

const REQUESTS: [(Request, &str); 3] = [
    (Request { island: "Torgersen", bill_mm: [38.5, 18.4], flipper_mm: 187, mass_g: Some(3600) }, "Adelie"),
    (Request { island: "dream", bill_mm: [50.1, 18.9], flipper_mm: 198, mass_g: None }, "Chinstrap"),
    (Request { island: "Anvers", bill_mm: [48.0, 14.8], flipper_mm: 219, mass_g: Some(5200) }, "Gentoo"),
];

fn main() -> Result {
    let data = read_dataset(concat!(env!("CARGO_MANIFEST_DIR"), "/../data/penguins.csv"), "species")?;
    let model = data.pipeline(KernelLogistic::default()).fit_in(&data.view()?, &Context::default())?;
    let file = ModelFile::from_bytes(&mercer::to_bytes(&model, &data.input)?)?;
    let mut predictor = RecordPredictor::new(&file, FIELDS)?;

    std::thread::scope(|scope| {
        for _ in 0..4 {
            // With a predictor of its own, a thread takes no lock and allocates nothing.
            let mut predictor = predictor.clone();
            scope.spawn(move || {
                for (request, species) in REQUESTS.iter().cycle().take(1000) {
                    let answer = predictor.predict(request.values()).expect("a value of the right type for each field");
                    assert_eq!(answer.label, Some(*species));
                    assert!(answer.probabilities.zip(answer.class).is_some_and(|(all, class)| all[class] > 0.5));
                    assert_eq!(answer.record.unseen().next(), (request.island == "Anvers").then_some("island"));
                }
            });
        }
    });

    // A bad request is an error, and the predictor goes on.
    let error = predictor.predict(["Dream", "long", "18", "190", "", "", "2009"]).expect_err("`long` is no number");
    println!("4 threads each answered 1,000 records, all correctly; a bad one gets: {error}");
    Ok(())
}
