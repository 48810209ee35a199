//! Writes a CSV table of any length that is sorted by its target, which is the hard case for a
//! streamed fit: no stretch of it stands for the whole. Its argument is the number of rows.

use std::io::{self, BufWriter, Write};

use mercer_tour::{Result, uniform};

fn main() -> Result {
    let rows: u64 = std::env::args().nth(1).map_or(Ok(10), |rows| rows.parse())?;
    let (mut draw, mut out) = (uniform(0), BufWriter::new(io::stdout().lock()));
    writeln!(out, "x1,x2,x3,x4,x5,x6,x7,x8,y")?;
    for row in 0..rows {
        // The last feature is solved for, so that y = x8 + sin(2 x1) + x2 x3 + noise rises evenly.
        let (y, mut x) = (6.0 * row as f64 / rows as f64 - 3.0, [(); 8].map(|()| draw()));
        x[7] = y - (2.0 * x[0]).sin() - x[1] * x[2] - 0.2 * draw();
        x.iter().try_for_each(|value| write!(out, "{value:.4},"))?;
        writeln!(out, "{y:.6}")?;
    }
    Ok(out.flush()?)
}
