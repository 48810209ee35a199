//! Two files read as one, so that both samples are encoded alike.

use std::path::Path;

use mercer_io::dataset::BareRows;
use mercer_io::table::{Encoder, Guess, Header, Hold, Options, Roles, TableFile, Tally, listed, quoted};
use mercer_io::{Format, Input, ReadOptions, Source, libsvm};
use mercer_models::gram::Compute;
use mercer_models::kernels::{AnyKernel, OwnedData};
use mercer_models::{Context, OwnedDataset, Task};

use super::training::announce;
use super::{DataOptions, Origin, Purpose, TrainingSet};
use crate::console;
use crate::error::{InFile, Result, refuse};

/// The rows of both files, how they were read, and a kernel that suits them if they are strings.
struct Samples([(OwnedData, Origin); 2], Input, Option<AnyKernel>);

impl DataOptions {
    /// The rows of the data followed by those of `other`, and the number of the former.
    pub fn load_with(&self, other: &Path, context: &Context) -> Result<(TrainingSet, usize)> {
        if self.precomputed || self.weights.is_some() {
            return refuse("two samples are compared by their own rows; leave out --precomputed and --weights");
        }
        let (options, compute) = (self.read_options(Purpose::AS_GIVEN, context)?, &context.compute);
        let [first, second] = [self.file.source(&self.path, context)?, self.file.source(other, context)?];
        let format = options.format_of(&first)?;
        if format != options.format_of(&second)? {
            return refuse(format!("{} and {} are in different formats; convert one", first.name(), second.name()));
        }
        let Samples([(rows, mut origin), (more, rest)], input, string_kernel) = match format {
            _ if format.is_table() => tables([first, second], format, &options, compute)?,
            Format::Libsvm => sparse([first, second], &options, compute)?,
            _ => {
                let read = |source: Source| -> Result<_> {
                    let data = options.read(source.clone(), compute)?;
                    Ok((data.dataset.data, Origin::new(source.name(), data.lines, data.feature_names, &data.input)))
                };
                Samples([read(first)?, read(second)?], Input::Plain, None)
            }
        };
        let count = rows.view().len();
        let data = rows.chain(more.view()).map_err(|error| rest.explain(error, more.view()))?;
        origin.rest = Some((count, Box::new(rest)));
        let dataset = OwnedDataset { data, classes: None, values: None, weights: None };
        let (groups, times) = (Vec::new(), Vec::new());
        Ok((TrainingSet { dataset, task: Task::Embedding, input, origin, groups, times, string_kernel }, count))
    }
}

/// Both files with one index base and one width.
fn sparse(sources: [Source; 2], options: &ReadOptions, compute: &Compute) -> Result<Samples> {
    options.require_no_columns(Format::Libsvm).in_file(sources[0].name())?;
    let read = |base| -> Result<_> {
        Ok([libsvm::read(&sources[0], base, compute)?, libsvm::read(&sources[1], base, compute)?])
    };
    let mut files = read(options.index_base)?;
    if files[0].base != files[1].base {
        files = read(Some(0))?;
    }
    let width = files[0].rows.width().max(files[1].rows.width());
    files.iter_mut().try_for_each(|file| file.widen(width))?;
    let input = Input::Libsvm { base: files[0].base };
    let [first, second] = files.map(BareRows::libsvm);
    let sample =
        |rows: BareRows, source: &Source| (rows.data, Origin::new(source.name(), rows.lines, Vec::new(), &input));
    Ok(Samples([sample(first, &sources[0]), sample(second, &sources[1])], Input::Plain, None))
}

fn tables([first, second]: [Source; 2], format: Format, options: &ReadOptions, compute: &Compute) -> Result<Samples> {
    let (first, mut roles) = options.open_table(first, format)?;
    let header = first.header().clone();
    let layout = Options { expects_phrases: header.names.len() == 1, ..options.layout.clone().after(&header) };
    let mut second = TableFile::open(second, format, &layout)?;
    let aside = header.find_all(&[&roles.ignore[..], &roles.targets].concat()).in_file(first.name())?;
    second.rearrange(header, &matching(&first, &second, &aside)?);
    let mut files = [first, second];

    // Row ids show only in each file alone: together they repeat, and would pass for a feature.
    let ids = |file: &mut TableFile| -> Result<Vec<String>> {
        let survey = file.start_survey(&Roles { guess: Guess::TypesAndIds, ..roles.clone() })?;
        Ok(file.survey(survey, Hold::Nothing, compute)?.row_ids(Task::Embedding))
    };
    let others = ids(&mut files[1])?;
    let ids: Vec<String> = ids(&mut files[0])?.into_iter().filter(|name| others.contains(name)).collect();
    let names = listed(ids.iter().map(|name| quoted(name)));
    console::notes((!ids.is_empty()).then(|| format!("left out as row ids, unless you give --keep: {names}")));
    roles.ignore.extend(ids);
    roles.guess = Guess::TypesAndIds;

    let both = format!("{} and {}", files[0].name(), files[1].name());
    let survey = files[0].start_survey(&roles)?;
    let survey = TableFile::survey_together(&mut files, survey, Hold::All, compute)?;
    let (encoding, notes) = survey.learn(Task::Embedding).in_file(&both)?;
    let encoder = Encoder::new(&encoding, &survey, Task::Embedding, &[]).in_file(&both)?;
    files[1].afford_with(&files[0], &encoder, compute)?;
    let mut tally = Tally::default();
    let mut encode = |file: &mut TableFile| -> Result<_> {
        let encoded = file.encode(&encoder, &mut tally, compute)?;
        Ok((encoded.dataset.data, Origin::of_table(file.name(), encoded.lines, encoding.feature_names())))
    };
    let samples = [encode(&mut files[0])?, encode(&mut files[1])?];
    announce(files.iter().flat_map(TableFile::notes).chain(notes).chain(encoder.notes(&tally)));
    let string_kernel = survey.string_kernel(&encoding);
    Ok(Samples(samples, Input::Table(encoding), string_kernel))
}

/// For each column of `first`, its place in `second`; none for those that are set `aside`.
fn matching(first: &TableFile, second: &TableFile, aside: &[usize]) -> Result<Vec<Option<usize>>> {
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
