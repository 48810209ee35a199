//! Two files read as one, so that both samples are encoded alike.

use std::path::Path;

use mercer_io::csv::CsvFile;
use mercer_io::table::{Encoder, Encoding, Guess, Header, Roles, Survey, Table, Tally, listed, quoted};
use mercer_io::{Format, Input, Source, libsvm};
use mercer_models::kernels::OwnedData;
use mercer_models::{Context, OwnedDataset, Task};

use super::matrix::Bare;
use super::{DataOptions, Origin, Purpose, TrainingSet};
use crate::console;
use crate::error::{InFile, Result, refuse};

type Sample = (OwnedData, Origin);

impl DataOptions {
    /// The rows of the data followed by those of `other`, and the number of the former.
    pub fn load_with(&self, other: &Path, context: &Context) -> Result<(TrainingSet, usize)> {
        if self.precomputed || self.weights.is_some() {
            return refuse("two samples are compared by their own rows; leave out --precomputed and --weights");
        }
        let [(first, format), (second, other_format)] =
            [self.file.open(&self.path, context)?, self.file.open(other, context)?];
        if format != other_format {
            return refuse(format!("{} and {} are in different formats; convert one", first.name(), second.name()));
        }
        let (input, [(rows, mut origin), (more, rest)]) = match format {
            Format::Csv => self.tables([first, second], context)?,
            Format::Libsvm => (Input::Plain, self.sparse([first, second], context)?),
            Format::Npy => {
                let load = |source| self.load_matrix(source, format, Purpose::AS_GIVEN, context);
                (Input::Plain, [load(&first)?, load(&second)?].map(|set| (set.dataset.data, set.origin)))
            }
        };
        let (data, count) =
            (rows.chain(more.view()).map_err(|error| rest.explain(error, more.view()))?, rows.view().len());
        origin.rest = Some((count, Box::new(rest)));
        let dataset = OwnedDataset { data, classes: None, values: None, weights: None };
        Ok((
            TrainingSet { dataset, task: Task::Embedding, input, origin, groups: Vec::new(), times: Vec::new() },
            count,
        ))
    }

    /// Both files with one index base and one width.
    fn sparse(&self, sources: [Source; 2], context: &Context) -> Result<[Sample; 2]> {
        self.require_no_columns(&sources[0], Format::Libsvm, Purpose::AS_GIVEN)?;
        let read = |base| -> Result<_> {
            Ok([libsvm::read(&sources[0], base, &context.compute)?, libsvm::read(&sources[1], base, &context.compute)?])
        };
        let mut files = read(self.file.index_base)?;
        if files[0].base != files[1].base {
            files = read(Some(0))?;
        }
        let width = files[0].rows.width().max(files[1].rows.width());
        files.iter_mut().try_for_each(|file| file.widen(width))?;
        let [first, second] = files;
        Ok([Bare::libsvm(&sources[0], first), Bare::libsvm(&sources[1], second)].map(|rows| (rows.data, rows.origin)))
    }

    fn tables(&self, [first, second]: [Source; 2], context: &Context) -> Result<(Input, [Sample; 2])> {
        let first = self.table(first)?;
        let header = first.header().clone();
        let files = [first, self.file.table(second, header.names.clone(), !header.is_named)?];
        let mut roles = self.roles(Purpose::AS_GIVEN);
        let aside = header.find_all(&[&roles.ignore[..], &roles.targets].concat()).in_file(files[0].name())?;
        let places = [(0..header.names.len()).map(Some).collect(), matching(&files[0], &files[1], &aside)?];
        let aligned = |side: usize| -> Result<_> {
            let places: &Vec<_> = &places[side];
            Ok(files[side].tables(usize::MAX)?.map(|table| table.map(|table| reordered(&table, places))))
        };
        let survey = |sides: &[usize], roles: &Roles| -> Result<Survey> {
            let mut survey = Survey::new(header.clone(), roles).in_file(files[0].name())?;
            for &side in sides {
                for table in aligned(side)? {
                    survey.add(&table?);
                    files[side].afford(survey.rows(), survey.least_width(), &context.compute)?;
                }
            }
            Ok(survey)
        };

        // Row ids show only in each file alone: together they repeat, and would pass for a feature.
        let features = |side: usize, guess: Guess| -> Result<Vec<String>> {
            let learned = Encoding::learn(&survey(&[side], &Roles { guess, ..roles.clone() })?, Task::Embedding);
            Ok(learned.iter().flat_map(Encoding::features).map(|feature| feature.name.clone()).collect())
        };
        let kept = [features(0, Guess::TypesAndIds)?, features(1, Guess::TypesAndIds)?].concat();
        let ids: Vec<String> = features(0, Guess::Types)?.into_iter().filter(|name| !kept.contains(name)).collect();
        let names = listed(ids.iter().map(|name| quoted(name)));
        console::notes((!ids.is_empty()).then(|| format!("left out as row ids, unless you give --keep: {names}")));
        roles.ignore.extend(ids);

        let (survey, both) = (survey(&[0, 1], &roles)?, format!("{} and {}", files[0].name(), files[1].name()));
        let encoding = Encoding::learn(&survey, Task::Embedding).in_file(&both)?;
        let (encoder, mut tally) = (Encoder::new(&encoding, &survey).in_file(&both)?, Tally::default());
        files[1].afford(survey.rows(), encoder.width(), &context.compute)?;
        let mut encode = |side: usize| -> Result<Sample> {
            let encoded =
                encoder.encode_all(aligned(side)?, 0, &mut tally).map_err(|error| error.in_file(files[side].name()))?;
            Ok((encoded.dataset.data, Origin::of_table(files[side].name(), encoded.lines, encoding.feature_names())))
        };
        let samples = [encode(0)?, encode(1)?];
        console::notes(files.iter().flat_map(CsvFile::notes).chain(&encoding.notes).chain(&encoder.notes(&tally)));
        Ok((Input::Table(encoding), samples))
    }
}

/// For each column of `first`, its place in `second`; none for those that are set `aside`.
fn matching(first: &CsvFile, second: &CsvFile, aside: &[usize]) -> Result<Vec<Option<usize>>> {
    let (own, other): (&Header, &Header) = (first.header(), second.header());
    if own.names == other.names || !(own.is_named && other.is_named) {
        if own.names.len() != other.names.len() {
            let (a, b) = (first.name(), second.name());
            return refuse(format!("without a header, columns go by place, but {a} and {b} differ in their number"));
        }
        return Ok((0..own.names.len()).map(Some).collect());
    }
    let (mut places, mut is_taken) = (vec![None; own.names.len()], vec![false; other.names.len()]);
    let needed = || own.names.iter().enumerate().filter(|entry| !aside.contains(&entry.0));
    let found = other.find_all(&needed().map(|entry| entry.1.clone()).collect::<Vec<_>>()).in_file(second.name())?;
    for ((column, name), place) in needed().zip(found) {
        // Loose matching must not let a place, or one column's namesake, stand in for another.
        if Header::fold(name) != Header::fold(&other.names[place]) || std::mem::replace(&mut is_taken[place], true) {
            return refuse(format!("{} has no column {}; add it, or give --ignore", second.name(), quoted(name)));
        }
        places[column] = Some(place);
    }
    let is_extra = |(place, name): &(usize, &String)| !is_taken[*place] && !own.names.contains(name);
    let extra = listed(other.names.iter().enumerate().filter(is_extra).map(|entry| quoted(entry.1)));
    console::notes((!extra.is_empty()).then(|| format!("left out, as only {} has them: {extra}", second.name())));
    Ok(places)
}

fn reordered(table: &Table, places: &[Option<usize>]) -> Table {
    let mut result = Table::new(places.len());
    for row in 0..table.len() {
        result.push(table.line(row), places.iter().map(|place| place.map_or("", |column| table.cell(row, column))));
    }
    result
}
