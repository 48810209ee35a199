//! The formats with named columns.

use mercer_models::Task;
use mercer_models::gram::Compute;
use mercer_models::kernels::AnyKernel;

use super::{ReadOptions, TrainingData};
use crate::table::read::Declared;
use crate::table::{Encoded, Encoder, Encoding, Guess, Hold, Roles, TableFile, Tally, quoted};
use crate::{Error, Format, Input, Note, Result, Setting, Source};

/// A table after its survey, from which it can be read whole or in batches.
#[derive(Debug)]
#[non_exhaustive]
pub struct SurveyedTable {
    /// The file.
    pub file: TableFile,
    /// What is to be learned.
    pub task: Task,
    /// What its columns become.
    pub encoding: Encoding,
    /// The encoding, matched to the file.
    pub encoder: Encoder,
    /// What was guessed or left out.
    pub notes: Vec<Note>,
    /// A kernel that suits the rows, if they are strings.
    pub string_kernel: Option<AnyKernel>,
}

impl ReadOptions {
    /// Opens a table, and gives the roles of its columns: those of the options, and those that its
    /// format implies.
    pub fn open_table(&self, source: Source, format: Format) -> Result<(TableFile, Roles)> {
        let mut roles = self.roles.clone();
        roles.keeps_unlabelled |= self.task.is_some_and(|task| !task.is_supervised());
        if self.is_precomputed {
            roles.guess = Guess::Nothing;
        }
        let mut layout = self.layout.clone();
        layout.expected.extend(roles.targets.iter().chain(&roles.ignore).chain(&roles.text).cloned());
        layout.expects_phrases |= roles.targets.is_empty() && roles.text.is_some();
        let file = TableFile::open(source, format, &layout)?;

        let wants_target = roles.targets.is_empty() && self.task.is_none_or(Task::is_supervised);
        let names = &file.header().names;
        match format {
            // A last attribute of levels is the class, and no feature even where none is wanted.
            Format::Arff
                if wants_target || roles.targets.is_empty() && file.declared().last() == Some(&Declared::Levels) =>
            {
                let given = file.header().find_all(&roles.keep).unwrap_or_default();
                if wants_target || !given.contains(&(names.len() - 1)) {
                    roles.targets.extend(names.last().cloned());
                }
            }
            Format::Fasta => {
                let [name, label, sequence] = [0, 1, 2].map(|place| names[place].clone());
                roles.targets.extend(wants_target.then(|| label.clone()));
                roles.text.get_or_insert(sequence);
                roles.ignore.extend([name, label]);
            }
            _ if wants_target => {
                let error = Error::Format("say which column is to be predicted".into());
                return Err(error.advising(Setting::Target).in_file(file.name()));
            }
            _ => {}
        }
        Ok((file, roles))
    }

    /// Surveys a table in bounded memory, and learns its encoding.
    pub fn survey(&self, source: Source, format: Format, hold: Hold, compute: &Compute) -> Result<SurveyedTable> {
        let (mut file, roles) = self.open_table(source.clone(), format)?;
        let survey = file.start_survey(&roles)?;
        let survey = if self.task == Some(Task::Classification) { survey } else { survey.for_quantities() };
        let survey = file.survey(survey, hold, compute)?;
        source.naming(|| {
            let task = self.settle(|| survey.target_is_quantity());
            let mut notes = file.notes();
            if self.roles.targets.is_empty()
                && let Some(target) = roles.targets.first()
            {
                let what = match (format, task.is_supervised()) {
                    (Format::Fasta, _) if task == Task::Classification && survey.target_is_unique() => {
                        let problem =
                            "every sequence has a label of its own; end each name with its class, as in `>s1 promoter`";
                        return Err(Error::Format(problem.into()));
                    }
                    (Format::Fasta, _) => "the target is the last field of each name".into(),
                    (_, true) => format!("the target is the last attribute, {}", quoted(target)),
                    (_, false) => format!("left out {}: it is the class", quoted(target)),
                };
                notes.push(what.into());
            }
            let (mut encoding, guesses) = survey.learn(task)?;
            notes.extend(guesses);
            encoding.notes = notes.iter().map(Note::to_string).collect();
            let encoder = Encoder::new(&encoding, &survey, task, &[])?;
            Ok(SurveyedTable { file, task, string_kernel: survey.string_kernel(&encoding), encoding, encoder, notes })
        })
    }
}

impl SurveyedTable {
    /// Reads all rows into memory.
    pub fn read(self, compute: &Compute) -> Result<TrainingData> {
        let Self { mut file, task, mut encoding, encoder, mut notes, string_kernel } = self;
        let mut tally = Tally::default();
        let Encoded { dataset, lines, groups, times, .. } = file.encode(&encoder, &mut tally, compute)?;
        notes.extend(encoder.notes(&tally));
        encoding.notes = notes.iter().map(Note::to_string).collect();
        let feature_names = encoding.feature_names();
        let input = Input::Table(encoding);
        Ok(TrainingData { dataset, task, input, notes, string_kernel, feature_names, lines, groups, times })
    }
}
