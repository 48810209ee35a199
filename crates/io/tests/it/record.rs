//! Single records, as a service gets them.

use mercer_io::table::{RecordEncoder, Value};
use mercer_models::{Context, Estimator, estimator};

use crate::{GAP, Read, assert_fails, table, values};

#[test]
fn a_record_is_read_by_the_conventions_of_training() {
    let encoding = Read::features("a,b,from,to\n0.5,1.5,01/31/2024,02/15/2024\n").unwrap().encoding;
    let encode = |cells: [&str; 5]| {
        Ok(values(&encoding.encode_record(["a", "b", "from", "to", "note"].into_iter().zip(cells))?))
    };
    assert_eq!(encode(["1.250", "1,250", "02/03/1970", "1970-01-02", "2,5"]).unwrap(), [1.25, 1250.0, 33.0, 1.0]);
    assert_fails(encode(["1.250", "2,5", "", "", ""]), &["column `b`: `2,5`", "decimal point"]);
    assert_fails(encode(["1", "2", "02/03/2024", "13/02/2024", ""]), &["column `to`", "another order"]);
}

#[test]
fn typed_values_are_taken_as_they_are() {
    let encoding =
        Read::features("price;rooms;sold;day\n1.000,5;1;yes;31.01.2024\n2,5;2+;no;01.02.2024\n").unwrap().encoding;
    let mut encoder = RecordEncoder::new(&encoding, ["day", "sold", "rooms", "price"]).unwrap();
    let record = encoder.encode([Value::Days(3.0), true.into(), 1.into(), 1.001.into()]).unwrap();
    assert_eq!((record.row().values(), record.unseen().count()), (&[1.001, 1.0, 0.0, 0.0, 1.0, 3.0][..], 0));

    let record = encoder.encode(["02.01.1970".into(), "maybe".into(), 7.into(), Value::from(None::<f64>)]).unwrap();
    let row: Vec<f64> = record.row().values().iter().map(|&value| if value.is_nan() { GAP } else { value }).collect();
    assert_eq!(row, [GAP, 0.0, 0.0, 0.0, 0.0, 1.0]);
    assert_eq!((record.unseen().collect(), record.imputed().collect()), (vec!["sold", "rooms"], vec!["price"]));

    assert_fails(encoder.encode([1.0; 4]).map_err(Into::into), &["`day`", "not a date"]);
    assert_fails(encoder.encode([""; 3]).map_err(Into::into), &["3 values for 4 fields"]);
}

#[test]
fn a_record_gets_the_answer_of_its_row_without_allocating() {
    let line =
        |row: usize| format!("{},5 kg;{};{}.01.2024 9:30;{}", row % 7, ["red", "blue"][row % 2], row % 28 + 1, row % 2);
    let read = Read::of(table("mass;colour;day;y\n", 40, line), "y").unwrap();
    let pipeline = read.rows.pipeline(estimator("logistic").unwrap());
    let model = pipeline.fit_model(&read.rows.view().unwrap(), &Context::default()).unwrap();
    let expected = model.scores(read.rows.dataset.data.view(), &Context::default()).unwrap()[(3, 0)];

    let mut encoder = RecordEncoder::new(&read.encoding, ["mass", "colour", "day"]).unwrap().clone();
    let mut scratch = model.scratch();
    let allocations = allocation_counter::measure(|| {
        assert_eq!(encoder.encode(["1.000,5", "grün", "4 Jan 2024 9:30 PM"]).unwrap().unseen().count(), 1);
        let record = encoder.encode(["3,5 kg", " BLUE", "4.01.2024 9:30"]).unwrap();
        assert!((model.predict_row(record, &mut scratch).unwrap().scores[0] - expected).abs() < 1e-9);
    });
    assert_eq!(allocations.count_total, 0);
}
