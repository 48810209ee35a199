use std::path::PathBuf;

use clap::Args;
use mercer_io::table::{listed, quoted};
use mercer_io::{Input, ModelFile, libsvm};
use mercer_models::OwnedDataset;

use crate::console;
use crate::data::{DataOptions, ModelAndData, Purpose};
use crate::error::{Result, refuse};
use crate::options::GlobalOptions;
use crate::output::Destination;

const EXAMPLES: &str = "\
Examples:
  mercer convert train.csv --target species -o train.txt
  mercer convert test.csv --like m.mercer -o test.txt";

/// Write data in the LIBSVM format, encoded but not scaled
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Convert {
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Number features and classes as this model does, so that several files agree
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["categorical", "numeric", "keep", "text"])]
    like: Option<PathBuf>,

    #[command(flatten)]
    data: DataOptions,
}

impl Convert {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let destination = Destination::new(self.output.as_deref(), self.data.paths().chain(self.like.as_deref()))?;
        if self.data.weights.is_some() {
            return refuse("the LIBSVM format has no weights; leave the column out with --ignore");
        }
        let (rows, origin, input, known) = match self.like {
            Some(model) => {
                let DataOptions { path, target, ignore, file, .. } = self.data;
                let data = ModelAndData { model, path, target, ignore, file };
                let (file, rows, origin) = data.labelled(ModelFile::load(&data.model)?, None, &global.context())?;
                (rows, origin, file.input, file.model.classes().to_vec())
            }
            None => {
                let set = self.data.load(Purpose::default(), &global.context())?;
                (set.dataset, set.origin, set.input, Vec::new())
            }
        };
        if rows.values.as_ref().is_some_and(|values| values.ncols() > 1) {
            return refuse("the LIBSVM format has one label a row; give one --target, and --ignore the others");
        }
        let data = rows.data.view();
        data.require_finite().map_err(|error| origin.explain(error, data))?;
        let (labels, base) = (labels(&rows, known)?, if let Input::Libsvm { base } = input { base } else { 1 });
        destination.write(|out| Ok(libsvm::write(out, data, &labels, base)?))
    }
}

/// Each row's label as a number. Classes that are words are numbered from 0, `known` ones first.
fn labels(rows: &OwnedDataset, mut known: Vec<String>) -> Result<Vec<f64>> {
    let Some(classes) = &rows.classes else {
        return Ok(rows.values.iter().flat_map(|values| values.values()).copied().collect());
    };
    // `1.1` and `1.10` are two classes, but would be one number.
    let parsed = |names: &[String]| {
        let numbers = names.iter().map(|name| name.parse().ok()).collect::<Option<Vec<f64>>>()?;
        (1..numbers.len()).all(|place| !numbers[..place].contains(&numbers[place])).then_some(numbers)
    };
    // This file may lack the one class that made the model's be numbered.
    let mut numbers = parsed(&known).and(parsed(classes.names()));
    let numbers = numbers.get_or_insert_with(|| {
        let numbers = classes.places_among(&mut known).into_iter().map(|place| place as f64).collect();
        let key = known.iter().enumerate().map(|(number, name)| format!("{number} is {}", quoted(name)));
        console::notes([format!("classes are numbered: {}", listed(key))]);
        numbers
    });
    Ok(classes.ids().iter().map(|&class| numbers[class]).collect())
}
