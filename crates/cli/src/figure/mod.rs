//! Pictures described as plain data, and drawn to SVG or PNG.
//!
//! ```
//! use mercer_cli::figure::{Axis, Figure, Format, Mark, Panel};
//!
//! let mut panel = Panel::new("a < b", Axis::around("x", [0.0, 1.0]), Axis::around("y", [0.0, 2.0]));
//! panel.add("rows", Mark::Dots(vec![(0.0, 0.0), (1.0, 2.0)], 0));
//! let svg = String::from_utf8(Figure(vec![panel]).draw(Format::Svg)?)?;
//! assert!(svg.contains("a &lt; b"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod axis;
mod canvas;
mod colour;
mod panel;

use std::io;
use std::path::Path;

pub use axis::{Axis, Ticks};
use canvas::{Canvas, FONT};
pub use colour::Colour;
use plotters::prelude::{BitMapBackend, FontStyle, SVGBackend};

/// A place in the units of a panel's axes.
pub type Point = (f64, f64);

/// The pixels of a PNG for each unit of an SVG, so that text is sharp.
const PNG_SCALE: u32 = 2;

/// The kinds of picture file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Format {
    Svg,
    Png,
}

impl Format {
    /// The format that a file's name asks for.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "svg" => Some(Self::Svg),
            "png" => Some(Self::Png),
            _ => None,
        }
    }
}

/// Something that is drawn in a panel. What falls outside its axes is left out.
#[derive(Debug, Clone)]
pub enum Mark {
    /// Points in the colour and shape of the series with this number.
    Dots(Vec<Point>, usize),
    /// Points in their own colours.
    Shaded(Vec<(Point, Colour)>),
    /// A ring around each point.
    Rings(Vec<Point>),
    /// A line through the points.
    Line(Vec<Point>, Colour),
    /// A see-through polygon.
    Area(Vec<Point>, Colour),
    /// Rows of cells, from the top, that cover the whole panel.
    Cells(Vec<Vec<Colour>>),
    /// Text that is centered on a point.
    Text(Point, String, Colour),
}

/// Marks on a pair of axes.
#[derive(Debug, Clone)]
pub struct Panel {
    title: String,
    x: Axis,
    y: Axis,
    marks: Vec<(String, Mark)>,
    /// A smaller line below the title.
    pub subtitle: String,
    /// What [`Colour::ramp`] stands for, to be shown as a bar.
    pub ramp: Option<Axis>,
}

impl Panel {
    /// An empty panel.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, marks: Vec::new(), subtitle: String::new(), ramp: None }
    }

    fn labels(&self) -> impl Iterator<Item = &String> {
        self.marks.iter().map(|mark| &mark.0)
    }

    /// Adds a mark over those already there. It is in the legend unless `label` is empty.
    pub fn add(&mut self, label: impl Into<String>, mark: Mark) {
        self.marks.push((label.into(), mark));
    }
}

/// Panels side by side.
#[derive(Debug, Clone)]
pub struct Figure(pub Vec<Panel>);

impl Figure {
    /// The bytes of the picture's file. All text is drawn as text, whatever it holds.
    pub fn draw(&self, format: Format) -> io::Result<Vec<u8>> {
        // The font is compiled in, so that no system font is needed. It also measures SVG's text.
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| io::Error::other("the built-in font cannot be read"))?;
        let frame = if self.0.len() > 1 { (360.0, 360.0) } else { (560.0, 420.0) };
        // Of neighbours with the same legend, only the last shows it.
        let layouts = self.0.iter().enumerate().map(|(place, panel)| {
            let is_repeated = self.0.get(place + 1).is_some_and(|next| next.labels().eq(panel.labels()));
            panel::Layout::new(panel, frame, !is_repeated)
        });
        let layouts = layouts.collect::<io::Result<Vec<_>>>()?;
        let width = layouts.iter().map(|layout| layout.size.0).sum::<f64>() as u32;
        let height = layouts.iter().map(|layout| layout.size.1).fold(0.0, f64::max) as u32;
        if format == Format::Svg {
            let mut text = String::new();
            panel::draw_all(&layouts, Canvas::new(SVGBackend::with_string(&mut text, (width, height)), 1.0))?;
            // Smoothed edges would show as seams between cells. Text has no `<` left to match.
            return Ok(text.replace("<rect ", "<rect shape-rendering=\"crispEdges\" ").into_bytes());
        }
        let (width, height) = (PNG_SCALE * width, PNG_SCALE * height);
        let (mut pixels, mut bytes) = (vec![0; 3 * width as usize * height as usize], Vec::new());
        let backend = BitMapBackend::with_buffer(&mut pixels, (width, height));
        panel::draw_all(&layouts, Canvas::new(backend, PNG_SCALE.into()))?;
        let mut encoder = png::Encoder::new(&mut bytes, width, height);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels)?;
        writer.finish()?;
        Ok(bytes)
    }
}
