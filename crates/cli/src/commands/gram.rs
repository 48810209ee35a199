use std::path::PathBuf;

use clap::Args;
use mercer_io::csv::Writer;
use mercer_models::gram::Gram;

use crate::data::{DataOptions, Purpose};
use crate::error::Result;
use crate::options::GlobalOptions;
use crate::output::Destination;

/// The matrix is computed in bands of about this many entries, so it need not fit in memory.
const BAND_ENTRIES: usize = 1 << 20;

/// Write the kernel matrix of the rows as bare CSV, on the values as given
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  mercer gram points.csv --kernel 'rbf(gamma=0.5)' --ignore label")]
pub struct GramMatrix {
    /// The kernel; `mercer kernels` lists them [default: rbf]
    #[arg(long, value_name = "EXPR", conflicts_with = "precomputed")]
    kernel: Option<String>,

    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    data: DataOptions,
}

impl GramMatrix {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let (destination, context) = (Destination::new(self.output.as_deref(), self.data.paths())?, global.context());
        let set = self.data.load(Purpose::AS_GIVEN, &context)?;
        let rows = set.view()?;
        let kernel = set.kernel(self.kernel.as_deref())?;
        let gram = Gram::weighted(&kernel, rows.data(), rows.weights(), &context.compute)
            .map_err(|error| set.explain(error))?;
        let all: Vec<usize> = (0..gram.len()).collect();
        destination.write(|out| {
            let mut csv = Writer::new(out);
            for band in all.chunks(BAND_ENTRIES.div_ceil(all.len())) {
                gram.block(band, &all)?
                    .iter_rows()
                    .try_for_each(|row| csv.numbers(row).and_then(|()| csv.end_row()))?;
            }
            Ok(csv.flush()?)
        })
    }
}
