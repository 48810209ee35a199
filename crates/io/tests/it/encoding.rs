//! What columns become.

use mercer_io::table::{DateOrder, Decimal, Roles, looks_like_quantity};
use mercer_models::kernels::Data;
use mercer_models::preprocess::Impute;
use mercer_models::{Context, Dataset, Preprocessor, Target, Task};

use crate::{GAP, Read, assert_fails, target, values};

/// A table of these cells under `x`, beside a constant.
fn column(cells: &[&str]) -> String {
    cells.iter().fold("x\tone\n".into(), |text, cell| text + cell + "\t1\n")
}

fn read_column(cells: &[&str], roles: Roles) -> mercer_io::Result<Vec<f64>> {
    Ok(Read::new(column(cells), &Roles { ignore: vec!["one".into()], ..roles }, Task::Embedding)?.values())
}

fn names(text: &str) -> String {
    Read::features(text).unwrap().encoding.feature_names().join(" ")
}

#[test]
fn dates_are_days_since_1970() {
    for (cell, days) in [
        ("2024-01-31", 19753.0),
        ("2024/1/31", 19753.0),
        ("31/01/2024", 19753.0),
        ("1/31/2024", 19753.0),
        ("1/31/24", 19753.0),
        ("01.02.2024", 19754.0),
        ("31 Jan 2024", 19753.0),
        ("31-JAN-24", 19753.0),
        ("Wednesday, January 31st, 2024", 19753.0),
        ("2024-02", 19754.0),
        ("2024-01-31T06:00:00Z", 19753.25),
        ("2024-01-31 14:00:00.000+02:00", 19753.5),
        ("2024-01-31 00:30-05:30", 19753.25),
        ("20240131T060000Z", 19753.25),
        ("20240131T1400+0200", 19753.5),
        ("99-01-31", 10622.0),
        ("01.31.2024", 19753.0),
        ("1/31/2024 6:00 PM", 19753.75),
        ("1/31/2024 12:00 AM", 19753.0),
    ] {
        assert_eq!(read_column(&[cell], Roles::default()).unwrap(), [days], "{cell}");
    }
}

#[test]
fn the_calendar_is_that_of_a_date_library() {
    let encoding = Read::features("x\n2024-01-31\n").unwrap().encoding;
    for year in [1, 1600, 1900, 1969, 2000, 2023, 2024, 2100, 9999] {
        for (month, day) in (0..14).flat_map(|month| (0..33).map(move |day| (month, day))) {
            let found = encoding.encode_record([("x", &*format!("{year:04}-{month:02}-{day:02}"))]);
            let since = |date: jiff::civil::Date| date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24;
            let expected = jiff::civil::Date::new(year, month, day).ok().map(since);
            assert_eq!(found.ok().map(|row| values(&row)[0] as i64), expected, "{year}-{month}-{day}");
        }
    }
}

#[test]
fn what_can_be_read_two_ways_is_settled_by_other_cells_or_by_the_user() {
    let read = |cells| read_column(cells, Roles::default());
    assert_fails(read(&["01/02/1970"]), &["line 2", "01/02/1970", "order of dates"]);
    assert_eq!(read(&["01/02/1970", "13/01/1970"]).unwrap(), [31.0, 12.0]);
    assert_eq!(read(&["01/02/1970", "01/13/1970"]).unwrap(), [1.0, 12.0]);
    assert_fails(read(&["13/01/1970", "14/01/1970", "01/15/1970"]), &["line 4", "another order"]);
    let month_first = Roles { dates: Some(DateOrder::MonthFirst), ..Roles::default() };
    assert_eq!(read_column(&["01/02/1970"], month_first).unwrap(), [1.0]);

    assert_fails(read(&["1,234", "5"]), &["1,234", "decimal mark"]);
    assert_fails(Read::features("a;b\n1.234;5\n"), &["1.234", "decimal mark"]);
    assert_eq!(read(&["1.234", "5"]).unwrap(), [1.234, 5.0]);
    assert_eq!(read(&["1,234", "0,5"]).unwrap(), [1.234, 0.5]);
    assert_eq!(read(&["1,234", "0.5"]).unwrap(), [1234.0, 0.5]);
    assert_eq!(Read::features("a;b\n1.234;0,5\n").unwrap().values(), [1234.0, 0.5]);
    assert_eq!(read_column(&["1,234"], Roles { decimal: Some(Decimal::Comma), ..Roles::default() }).unwrap(), [1.234]);
}

#[test]
fn short_years_and_dots_are_read_rightly_or_asked_about() {
    let order = |order| Roles { dates: Some(order), ..Roles::default() };
    let through_a_year = ["24-01-31", "24-06-01", "24-12-15"];
    assert_fails(read_column(&through_a_year, Roles::default()), &["`24-01-31`", "order of dates"]);
    assert_eq!(read_column(&through_a_year, order(DateOrder::YearFirst)).unwrap(), [19753.0, 19875.0, 20072.0]);
    assert_fails(read_column(&["24/01/31", "24/06/01"], Roles::default()), &["order of dates"]);
    for day_first in [["31-01-24", "01-06-24"], ["31/01/24", "01/06/24"], ["31.01.24", "01.06.24"]] {
        assert_eq!(read_column(&day_first, Roles::default()).unwrap(), [19753.0, 19875.0]);
    }
    assert_eq!(read_column(&["01.02.2024"], order(DateOrder::MonthFirst)).unwrap(), [19724.0]);
}

#[test]
fn one_slip_does_not_change_how_its_column_is_read() {
    assert_fails(read_column(&["1.234", "2.345", "3.456", "4,5"], Roles::default()), &["line 5", "4,5"]);
    assert_fails(Read::features("a,b\n1.234,0.5\n2.345,0.25\n\"4,5\",0.5\n"), &["line 4", "4,5"]);
}

#[test]
fn units_are_read_only_if_they_agree() {
    assert_eq!(read_column(&["$1,200.50", "-$3", ""], Roles::default()).unwrap(), [1200.5, -3.0, GAP]);
    assert_eq!(read_column(&["39.1 mm", "40mm"], Roles::default()).unwrap(), [39.1, 40.0]);
    assert_eq!(read_column(&["6:00", "6:00 PM"], Roles::default()).unwrap(), [6.0, 18.0]);
    assert_fails(read_column(&["5k", "7k", "900"], Roles::default()), &["line 4", "`k`"]);
    assert_fails(read_column(&["500", "700", "9k"], Roles::default()), &["line 4", "unit"]);
    assert_eq!(names(&column(&["1st", "2nd", "3rd"])), "x=1st x=2nd x=3rd one");
}

#[test]
fn numbers_among_many_placeholders_do_not_become_a_category() {
    let cells: Vec<String> = (0..60).map(|row| if row % 3 == 0 { format!("{row}.5") } else { "low".into() }).collect();
    assert_fails(Read::features(column(&cells.iter().map(String::as_str).collect::<Vec<_>>())), &["line 3", "`low`"]);
}

#[test]
fn levels_merge_across_spellings_but_codes_stay_apart() {
    assert_eq!(names(&column(&["Café", "cafe\u{301}", "Café", "tea", "NA", "None"])), "x=Café x=tea x=(missing) one");
    assert_eq!(names(&column(&["AA", "Aa", "aa"])), "x=AA x=Aa x=aa one");
}

#[test]
fn levels_past_the_commonest_hundred_are_pooled() {
    let cells: Vec<String> = (0..100).chain(0..105).map(|level| format!("town{level:03}")).collect();
    let read = Read::features(column(&cells.iter().map(String::as_str).collect::<Vec<_>>())).unwrap();
    assert_eq!(read.encoding.feature_names()[99..], ["x=town099", "x=(other)", "one"]);
    assert_eq!(read.values().chunks(102).map(|row| row[100]).sum::<f64>(), 5.0);
    assert_eq!(read.encoding.indicators(), (0..101).collect::<Vec<_>>());
}

#[test]
fn row_ids_are_named_and_left_out_unless_kept() {
    let rows = (0..30).map(|row| format!("{},{},user{row},{},{}\n", row + 1, row * 37 % 101, 1990 + row, row % 4));
    let text = format!("n,CustomerID,name,year,x\n{}", rows.collect::<String>());
    let read = Read::features(&text).unwrap();
    assert_eq!(read.encoding.feature_names(), ["year", "x"]);
    assert!(
        read.notes.contains("left out `n`, `CustomerID`: it looks like a row id\nleft out `name`"),
        "{}",
        read.notes
    );

    let list = |name: &str| vec![name.to_string()];
    let roles = Roles {
        keep: list("n"),
        numeric: list("customerid"),
        categorical: list("x"),
        ignore: list("year,name"),
        ..Roles::default()
    };
    let features = Read::new(&text, &roles, Task::Embedding).unwrap().encoding.feature_names();
    assert_eq!(features, ["n", "CustomerID", "x=0", "x=1", "x=2", "x=3"]);

    let curve = (0..30).fold("x,y\n".to_string(), |text, x| text + &format!("{x},{}\n", x * x));
    assert_eq!(Read::new(curve, &target("y"), Task::Regression).unwrap().encoding.feature_names(), ["x"]);
}

#[test]
fn a_one_class_model_leaves_dates_out() {
    let read = Read::new("day,x\n2024-01-01,5\n2024-01-02,3\n", &Roles::default(), Task::Novelty).unwrap();
    assert_eq!(read.encoding.feature_names(), ["x"]);
}

#[test]
fn a_record_is_encoded_by_name() {
    let encoding = Read::features("x,X,colour\n1,2,red\n3,5,blue\n").unwrap().encoding;
    let encode = |record: &[(&str, &str)]| Ok(values(&encoding.encode_record(record.iter().copied())?));
    assert_eq!(encode(&[("Colour ", "RED"), ("X", "7"), ("extra", "?"), ("x", "")]).unwrap(), [GAP, 7.0, 0.0, 1.0]);
    assert_eq!(encode(&[("x", "1"), ("X", "2"), ("colour", "green")]).unwrap(), [1.0, 2.0, 0.0, 0.0]);
    assert_eq!(encode(&[("x", "1"), ("X", "2"), ("colour", "n/a")]).unwrap(), [1.0, 2.0, GAP, GAP]);
    assert_fails(encode(&[("X", "2"), ("colour", "red")]), &["no column `x`"]);
}

#[test]
fn labels_are_told_from_quantities() {
    let whole = |range: std::ops::Range<i32>| range.map(f64::from).collect::<Vec<_>>();
    assert!(!looks_like_quantity(vec![0.2, 0.7, 1.5], 3));
    assert!(!looks_like_quantity(whole(1..27), 20_000));
    assert!(looks_like_quantity(whole(18..65), 20_000));
    assert!(looks_like_quantity(whole(0..8), 10));
}

#[test]
fn imputation_uses_the_weighted_mean_of_the_training_rows() {
    let nan = f64::NAN;
    let rows = [[1.0, nan], [4.0, nan], [nan, nan], [100.0, 7.0]];
    let dataset = Dataset::new(&rows, Target::None).unwrap().weighted(&[2.0, 1.0, 1.0, 0.0][..]).unwrap();
    let step = Impute {}.fit_transform(&dataset, None, &Context::default()).unwrap();
    let filled = step.apply(Data::from(&[[nan, nan], [9.0, 8.0]]), &Context::default()).unwrap();
    assert_eq!(values(&filled), [2.0, 0.0, 9.0, 8.0]);
}
