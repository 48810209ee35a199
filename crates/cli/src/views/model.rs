//! A fitted model over some rows: its regions, its curve, or its embedding.

use mercer_io::table::{counted, is_missing, looks_like_quantity};
use mercer_models::kernels::{Data, Matrix, RowBuf};
use mercer_models::{Classes, Context, Dataset, Error, Model, Result, Task};

use super::{brief, evenly_spaced};
use crate::figure::{Axis, Colour, Mark, Panel, Point, Ticks};

/// More rows than this would hide each other, so an even sample of them is drawn.
const MOST_ROWS: usize = 4000;

/// The cells along each side of a map of regions, and the points of a curve.
const STEPS: usize = 240;

/// A feature that serves as an axis.
#[derive(Debug, Clone)]
pub struct Column {
    /// Its place in a row.
    pub place: usize,
    /// Its name.
    pub name: String,
    /// Whether its values are days since 1970.
    pub is_date: bool,
}

/// A model, and rows in the units that it takes.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Scene<'a> {
    pub model: &'a dyn Model,
    pub rows: Dataset<'a>,
    pub context: &'a Context,
}

impl Scene<'_> {
    fn values(&self, column: &Column) -> Vec<f64> {
        let (data, mut buffer) = (self.rows.data(), RowBuf::default());
        (0..data.len()).map(|row| data.row(row, &mut buffer).get(column.place)).collect()
    }

    fn axis(&self, column: &Column) -> Axis {
        let mut axis = Axis::around(&column.name, self.values(column));
        axis.ticks = if column.is_date { Ticks::Dates } else { Ticks::Numbers };
        axis
    }

    /// `STEPS` rows that run along the axis `x`, and are otherwise `base`.
    fn line(base: &[f64], (x, axis): (&Column, &Axis)) -> Matrix {
        Matrix::from_fn(
            STEPS,
            base.len(),
            |step, place| if place == x.place { axis.at(middle(step)) } else { base[place] },
        )
    }

    /// The mean of each feature's finite values.
    fn means(&self) -> Result<Vec<f64>> {
        let data = self.rows.data();
        let mut sums = vec![(0.0, data.len() as f64); data.shape().width()?];
        data.try_each_row(0..data.len(), |_, row| {
            for (place, value) in row.entries() {
                if value.is_finite() { sums[place].0 += value } else { sums[place].1 -= 1.0 }
            }
            Ok::<_, Error>(())
        })?;
        Ok(sums.into_iter().map(|(sum, count)| sum / count.max(1.0)).collect())
    }

    fn shown(&self) -> Vec<usize> {
        // Each is moved within its stride, since labels that take turns could otherwise fall in step.
        let (len, golden) = (self.rows.len(), (5f64.sqrt() - 1.0) / 2.0);
        let shift = |place: usize| ((place as f64 * golden).fract() * (len / MOST_ROWS) as f64) as usize;
        evenly_spaced(len, MOST_ROWS).into_iter().enumerate().map(|(place, row)| row + shift(place)).collect()
    }

    /// An empty panel that says what it leaves out. `others` features are held at their means.
    fn panel(&self, title: &str, x: Axis, y: Axis, others: usize) -> Panel {
        let (mut panel, rows) = (Panel::new(title, x, y), self.rows.len());
        let kernel = self.model.basis().and_then(|basis| basis.kernel()).filter(|_| !self.model.support().is_empty());
        let remarks = [
            (others > 0).then(|| format!("a slice, with {} at the mean", counted(others, "other feature"))),
            (rows > MOST_ROWS).then(|| format!("{MOST_ROWS} of {rows} rows")),
            kernel.map(brief),
        ];
        panel.subtitle = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ");
        panel
    }

    /// Rings the rows that the model keeps, unless it keeps them all.
    fn ring_support(&self, panel: &mut Panel, point: impl Fn(usize) -> Point) -> Result<()> {
        let shown = self.shown();
        let kept = self.model.kept_among(self.rows.data().select(&shown).view(), self.context)?;
        if (1..shown.len()).contains(&kept.len()) {
            panel.add("support vectors", Mark::Rings(kept.into_iter().map(|place| point(shown[place])).collect()));
        }
        Ok(())
    }

    /// The class that the model gives each place in the plane of two features, under the rows in
    /// the colour of their label or, if they have none, of their prediction. Without `y`, each
    /// class has a line of its own.
    pub fn regions(&self, x: &Column, y: Option<&Column>) -> Result<Panel> {
        let decide = |data: Data<'_>| -> Result<Vec<usize>> {
            Ok(self.model.scores(data, self.context)?.iter_rows().map(|scores| self.model.decide(scores)).collect())
        };
        let mut names = self.model.classes().to_vec();
        let ids = match self.rows.classes() {
            Ok(truth) => {
                let places = truth.places_among(&mut names);
                truth.ids().iter().map(|&id| places[id]).collect()
            }
            Err(_) => decide(self.rows.data())?,
        };
        let (across, up) = (self.axis(x), y.map_or_else(|| Axis::labelled("", &names), |y| self.axis(y)));
        let (mut base, mut cells) = (self.means()?, Vec::new());
        for step in (0..if y.is_some() { STEPS } else { 1 }).rev() {
            y.into_iter().for_each(|y| base[y.place] = up.at(middle(step)));
            let classes = decide((&Self::line(&base, (x, &across))).into())?;
            cells.push(classes.into_iter().map(Colour::region).collect());
        }
        let title = if self.model.task() == Task::Clustering { "Clusters" } else { "Decision regions" };
        let mut panel = self.panel(title, across, up, base.len() - 1 - usize::from(y.is_some()));
        panel.add("", Mark::Cells(cells));
        let (xs, ys) =
            (self.values(x), y.map_or_else(|| ids.iter().map(|&id| id as f64).collect(), |y| self.values(y)));
        self.add_series(&mut panel, &names, &ids, |row| (xs[row], ys[row]));
        if self.model.task() != Task::Clustering {
            self.ring_support(&mut panel, |row| (xs[row], ys[row]))?;
        }
        Ok(panel)
    }

    fn add_series(&self, panel: &mut Panel, names: &[String], ids: &[usize], point: impl Fn(usize) -> Point) {
        let mut members = vec![Vec::new(); names.len()];
        self.shown().into_iter().for_each(|row| members[ids[row]].push(point(row)));
        for (series, (name, points)) in names.iter().zip(members).enumerate() {
            panel.add(name, Mark::Dots(points, series));
        }
    }

    fn first_target(&self) -> Result<Vec<f64>> {
        Ok(self.rows.values()?.col(0).iter().copied().collect())
    }

    /// The first target's prediction along one feature, with its band if the model has deviations.
    pub fn curve(&self, x: &Column, target: &str) -> Result<Panel> {
        let (across, xs, ys) = (self.axis(x), self.values(x), self.first_target()?);
        let line = Self::line(&self.means()?, (x, &across));
        let (means, deviations) =
            (self.model.scores((&line).into(), self.context)?, self.model.deviations((&line).into(), self.context)?);
        let at = |step: usize, offset: f64| (line[(step, x.place)], means[(step, 0)] + offset);
        let curve: Vec<Point> = (0..STEPS).map(|step| at(step, 0.0)).collect();
        let band: Vec<Point> = deviations.map_or(Vec::new(), |deviations| {
            let edge = |(step, factor): (usize, f64)| at(step, factor * deviations[(step, 0)]);
            (0..STEPS).map(|step| (step, 2.0)).chain((0..STEPS).rev().map(|step| (step, -2.0))).map(edge).collect()
        });
        let up = Axis::around(target, curve.iter().chain(&band).map(|point| point.1).chain(ys.iter().copied()));
        let mut panel = self.panel("Regression curve", across, up, line.ncols() - 1);
        if !band.is_empty() {
            panel.add("± 2 deviations", Mark::Area(band, Colour::series(1)));
        }
        panel.add("rows", Mark::Dots(self.shown().into_iter().map(|row| (xs[row], ys[row])).collect(), 0));
        panel.add("prediction", Mark::Line(curve, Colour::series(4)));
        self.ring_support(&mut panel, |row| (xs[row], ys[row]))?;
        Ok(panel)
    }

    /// The first target's prediction against its true value, which suits any number of features.
    pub fn agreement(&self, target: &str) -> Result<Panel> {
        let (truth, predicted) = (self.first_target()?, self.model.scores(self.rows.data(), self.context)?);
        let points: Vec<Point> = self.shown().into_iter().map(|row| (truth[row], predicted[(row, 0)])).collect();
        let axis = |name: String| Axis::around(name, points.iter().flat_map(|&(x, y)| [x, y]));
        let (across, up) = (axis(target.into()), axis(format!("predicted {target}")));
        let diagonal = [0.0, 1.0].map(|share| (across.at(share), up.at(share)));
        let mut panel = self.panel("Predicted against true", across, up, 0);
        panel.add("rows", Mark::Dots(points, 0));
        panel.add("perfect", Mark::Line(diagonal.into(), Colour::series(4)));
        Ok(panel)
    }

    /// The first two scores of the rows, coloured by a named column with a cell for each.
    pub fn embedding(&self, colours: Option<(&str, &[String])>) -> Result<Panel> {
        let (scores, names) = (self.model.scores(self.rows.data(), self.context)?, self.model.score_names());
        let point = |row: usize| (scores[(row, 0)], scores.row(row).get(1).copied().unwrap_or(row as f64 + 1.0));
        let points: Vec<Point> = (0..scores.nrows()).map(point).collect();
        let across = Axis::around(&names[0], points.iter().map(|point| point.0));
        let up = Axis::around(names.get(1).map_or("row", String::as_str), points.iter().map(|point| point.1));
        let Some((name, cells)) = colours else {
            let mut panel = self.panel("Embedding", across, up, 0);
            panel.add("", Mark::Dots(self.shown().into_iter().map(point).collect(), 0));
            return Ok(panel);
        };
        if cells.len() != points.len() {
            return Err(Error::Length { what: "labels", found: cells.len(), rows: points.len() });
        }
        let mut panel = self.panel(&format!("Embedding, by {name}"), across, up, 0);
        let number = |cell: &String| if is_missing(cell) { Some(f64::NAN) } else { cell.parse().ok() };
        let is_quantity = |numbers: &Vec<f64>| {
            looks_like_quantity(numbers.iter().copied().filter(|number| number.is_finite()).collect(), numbers.len())
        };
        if let Some(numbers) = cells.iter().map(number).collect::<Option<Vec<f64>>>().filter(is_quantity) {
            let ramp = Axis::spanning(name, numbers.iter().copied());
            let shade = |value: f64| if value.is_finite() { Colour::ramp(ramp.share(value)) } else { Colour::GREY };
            panel
                .add("", Mark::Shaded(self.shown().into_iter().map(|row| (point(row), shade(numbers[row]))).collect()));
            panel.ramp = Some(ramp);
        } else {
            let labels: Vec<&str> = cells.iter().map(|cell| if cell.is_empty() { "(blank)" } else { cell }).collect();
            let classes = Classes::from_text(&labels);
            self.add_series(&mut panel, classes.names(), classes.ids(), point);
        }
        Ok(panel)
    }
}

/// The share of an axis at the middle of a step.
fn middle(step: usize) -> f64 {
    (step as f64 + 0.5) / STEPS as f64
}
