//! Where the parts of a panel go, and how each is drawn.

use std::io::{Error, Result};

use plotters::prelude::DrawingBackend;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, TEXT, shown, text_width};
use super::{Colour, Mark, Panel, Point};

const TOP: f64 = 62.0;
const BOTTOM: f64 = 58.0;
const TITLE: f64 = 19.0;
const LEGEND_LINE: f64 = 20.0;
const RAMP_WIDTH: f64 = 14.0;

/// The most letters of a label, and of a title.
const SHORT: usize = 28;
const LONG: usize = 90;

pub fn draw_all<B: DrawingBackend>(layouts: &[Layout<'_>], mut canvas: Canvas<B>) -> Result<()> {
    canvas.clear()?;
    for layout in layouts {
        layout.draw(&canvas)?;
        canvas.left += layout.size.0;
    }
    canvas.finish()
}

/// A panel with room for its text.
pub struct Layout<'a> {
    panel: &'a Panel,
    /// The size of the whole, and of the frame around the marks.
    pub size: (f64, f64),
    frame: (f64, f64),
    left: f64,
    legend: Vec<(String, Option<&'a Mark>)>,
    /// The ticks of the two axes and of the ramp.
    ticks: [Vec<(f64, String)>; 3],
}

fn widest<'t>(texts: impl IntoIterator<Item = &'t String>) -> f64 {
    texts.into_iter().map(|text| text_width(text, TEXT)).fold(0.0, f64::max)
}

impl<'a> Layout<'a> {
    pub fn new(panel: &'a Panel, frame: (f64, f64), has_legend: bool) -> Result<Self> {
        let axes = [Some(&panel.x), Some(&panel.y), panel.ramp.as_ref()];
        if axes.iter().flatten().any(|axis| !(1e-290..1e300).contains(&(axis.range.1 - axis.range.0))) {
            return Err(Error::other("the values span too much to draw; rescale them"));
        }
        let ticks = axes.map(|axis| {
            let marks = axis.map_or(Vec::new(), |axis| axis.marks()).into_iter();
            marks.map(|(share, text)| (share, shown(&text, SHORT))).collect::<Vec<_>>()
        });
        let labelled = panel.marks.iter().filter(|mark| has_legend && !mark.0.is_empty());
        let mut legend: Vec<_> = labelled.map(|(label, mark)| (shown(label, SHORT), Some(mark))).collect();
        let room = (frame.1 / LEGEND_LINE) as usize;
        if legend.len() > room {
            // The last entry is the one that is not a series, if any is.
            let more = format!("and {} more", legend.len() - room + 1);
            legend.splice(room - 2..legend.len() - 1, [(more, None)]);
        }
        let width_of = |axis: usize| widest(ticks[axis].iter().map(|tick| &tick.1));
        let left = (48.0 + width_of(1)).round();
        let ramp = if panel.ramp.is_some() { RAMP_WIDTH + width_of(2) + 44.0 } else { 0.0 };
        let key = if legend.is_empty() { 0.0 } else { 30.0 + widest(legend.iter().map(|entry| &entry.0)) };
        let heading =
            text_width(&shown(&panel.title, LONG), TITLE).max(text_width(&shown(&panel.subtitle, LONG), TEXT));
        let size = ((left + heading.max(frame.0 + ramp + key) + 26.0).ceil(), TOP + frame.1 + BOTTOM);
        Ok(Self { panel, size, frame, left, legend, ticks })
    }

    /// The place on the page of these shares of the two axes.
    fn place(&self, (x, y): Point) -> Point {
        (self.left + x * self.frame.0, TOP + (1.0 - y) * self.frame.1)
    }

    fn shares(&self, (x, y): Point) -> Point {
        (self.panel.x.share(x), self.panel.y.share(y))
    }

    fn inside(&self, point: Point) -> Option<Point> {
        let (x, y) = self.shares(point);
        ((0.0..=1.0).contains(&x) && (0.0..=1.0).contains(&y)).then(|| self.place((x, y)))
    }

    fn path(&self, points: &[Point]) -> Vec<Point> {
        let shares = points.iter().map(|&point| self.shares(point)).filter(|(x, y)| !(x + y).is_nan());
        shares.map(|(x, y)| self.place((x.clamp(0.0, 1.0), y.clamp(0.0, 1.0)))).collect()
    }

    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Result<()> {
        let Panel { title, subtitle, marks, .. } = self.panel;
        canvas.text(&shown(title, LONG), (self.left, 22.0), (TITLE, Colour::INK, HPos::Left), false)?;
        canvas.text(&shown(subtitle, LONG), (self.left, 44.0), (TEXT, Colour([95; 3]), HPos::Left), false)?;
        marks.iter().try_for_each(|(_, mark)| self.draw_mark(canvas, mark))?;
        self.draw_axes(canvas)?;
        let left = self.left + self.frame.0 + 14.0;
        self.draw_legend(canvas, self.draw_ramp(canvas, left)?)
    }

    fn draw_mark<B: DrawingBackend>(&self, canvas: &Canvas<B>, mark: &Mark) -> Result<()> {
        let inside = |points: &[Point]| points.iter().filter_map(|&point| self.inside(point)).collect::<Vec<_>>();
        match mark {
            Mark::Dots(points, series) => inside(points).into_iter().try_for_each(|at| dot(canvas, at, *series)),
            Mark::Shaded(points) => {
                points.iter().try_for_each(|dot| self.inside(dot.0).map_or(Ok(()), |at| canvas.disc(at, 3.0, dot.1)))
            }
            Mark::Rings(points) => inside(points).into_iter().try_for_each(|at| canvas.ring(at, 6.0)),
            Mark::Line(points, colour) => canvas.line(&self.path(points), *colour, 2.0),
            Mark::Area(points, colour) => canvas.polygon(&self.path(points), *colour, 0.25),
            Mark::Text(at, text, colour) => self
                .inside(*at)
                .map_or(Ok(()), |at| canvas.text(&shown(text, SHORT), at, (TEXT, *colour, HPos::Center), false)),
            Mark::Cells(rows) => rows.iter().enumerate().try_for_each(|(row, cells)| {
                let corner = |column: usize, row: usize| {
                    self.place((column as f64 / cells.len() as f64, 1.0 - row as f64 / rows.len() as f64))
                };
                // A run of one colour is one rectangle, which keeps an SVG small.
                let mut end = 0;
                cells.chunk_by(|a, b| a == b).try_for_each(|run| {
                    end += run.len();
                    canvas.rectangle([corner(end - run.len(), row), corner(end, row + 1)], run[0])
                })
            }),
        }
    }

    fn draw_axes<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Result<()> {
        let corners = [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.0, 0.0)].map(|corner| self.place(corner));
        corners.windows(2).try_for_each(|side| canvas.line(side, Colour::GREY, 1.0))?;
        // A label that would run into the one before it is left out.
        let mut free_from = f64::MIN;
        for (share, text) in &self.ticks[0] {
            let ((x, y), half) = (self.place((*share, 0.0)), text_width(text, TEXT) / 2.0 + 3.0);
            canvas.line(&[(x, y), (x, y + 5.0)], Colour::GREY, 1.0)?;
            if x - half >= free_from {
                canvas.text(text, (x, y + 16.0), (TEXT, Colour::INK, HPos::Center), false)?;
                free_from = x + half;
            }
        }
        let mut last = f64::MIN;
        for (share, text) in &self.ticks[1] {
            let (x, y) = self.place((0.0, *share));
            canvas.line(&[(x - 5.0, y), (x, y)], Colour::GREY, 1.0)?;
            if (y - last).abs() >= TEXT {
                canvas.text(text, (x - 9.0, y), (TEXT, Colour::INK, HPos::Right), false)?;
                last = y;
            }
        }
        let (style, (x, y)) = ((TEXT + 1.0, Colour::INK, HPos::Center), self.place((0.5, 0.5)));
        canvas.text(&shown(&self.panel.x.name, 44), (x, TOP + self.frame.1 + 40.0), style, false)?;
        canvas.text(&shown(&self.panel.y.name, 44), (20.0, y), style, true)
    }

    /// Draws the colour bar from `left` on, and returns where it ends.
    fn draw_ramp<B: DrawingBackend>(&self, canvas: &Canvas<B>, left: f64) -> Result<f64> {
        const STEPS: u32 = 90;
        let Some(ramp) = &self.panel.ramp else { return Ok(left) };
        let (level, right) = (|share: f64| self.place((0.0, share)).1, left + RAMP_WIDTH);
        for step in 0..STEPS {
            let [low, high] = [step, step + 1].map(|step| f64::from(step) / f64::from(STEPS));
            canvas.rectangle([(left, level(high)), (right, level(low))], Colour::ramp((low + high) / 2.0))?;
        }
        for (share, text) in &self.ticks[2] {
            canvas.text(text, (right + 6.0, level(*share)), (TEXT, Colour::INK, HPos::Left), false)?;
        }
        let end = right + widest(self.ticks[2].iter().map(|tick| &tick.1)) + 22.0;
        canvas.text(&shown(&ramp.name, 44), (end, level(0.5)), (TEXT + 1.0, Colour::INK, HPos::Center), true)?;
        Ok(end + 16.0)
    }

    fn draw_legend<B: DrawingBackend>(&self, canvas: &Canvas<B>, left: f64) -> Result<()> {
        for (line, (label, mark)) in self.legend.iter().enumerate() {
            let (x, y) = (left + 8.0, TOP + LEGEND_LINE * (line as f64 + 0.5));
            match mark {
                Some(Mark::Dots(_, series)) => dot(canvas, (x, y), *series)?,
                Some(Mark::Shaded(points)) => {
                    canvas.disc((x, y), 3.0, points.first().map_or(Colour::GREY, |dot| dot.1))?
                }
                Some(Mark::Rings(_)) => canvas.ring((x, y), 6.0)?,
                Some(Mark::Line(_, colour)) => canvas.line(&[(x - 8.0, y), (x + 8.0, y)], *colour, 2.0)?,
                Some(Mark::Area(_, colour)) => {
                    canvas.rectangle([(x - 8.0, y - 6.0), (x + 8.0, y + 6.0)], colour.pale())?
                }
                _ => {}
            }
            canvas.text(label, (x + 15.0, y), (TEXT, Colour::INK, HPos::Left), false)?;
        }
        Ok(())
    }
}

/// A series has a colour and, for when colours come round again, a shape.
fn dot<B: DrawingBackend>(canvas: &Canvas<B>, (x, y): Point, series: usize) -> Result<()> {
    let colour = Colour::series(series);
    match series / Colour::COUNT % 4 {
        0 => canvas.disc((x, y), 3.0, colour),
        1 => canvas.polygon(&[(x, y - 4.0), (x + 4.0, y + 3.0), (x - 4.0, y + 3.0)], colour, 1.0),
        2 => canvas.rectangle([(x - 3.0, y - 3.0), (x + 3.0, y + 3.0)], colour),
        _ => canvas.polygon(&[(x, y - 4.0), (x + 4.0, y), (x, y + 4.0), (x - 4.0, y)], colour, 1.0),
    }
}
