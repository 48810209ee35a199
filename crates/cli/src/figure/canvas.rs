//! Shapes and text on a plotters backend, in the units of the page.

use std::io::{Error, Result};

use mercer_io::printable;
use plotters::coord::Shift;
use plotters::element::{Drawable, PointCollection};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Colour, Point};

pub const FONT: &str = "sans-serif";

/// The size of ordinary text.
pub const TEXT: f64 = 15.0;

/// A user's text, cut to `letters`. plotters escapes markup, but not the characters that XML forbids.
pub fn shown(text: &str, letters: usize) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    if text.chars().count() > letters { text.chars().take(letters - 1).chain(['…']).collect() } else { text }
}

pub fn text_width(text: &str, size: f64) -> f64 {
    (FONT, size).into_font().box_size(text).map_or(0.0, |size| size.0.into())
}

fn paint(Colour([red, green, blue]): Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::other(format!("the picture cannot be drawn: {error}"))
}

pub struct Canvas<B: DrawingBackend> {
    area: DrawingArea<B, Shift>,
    scale: f64,
    /// Where the current panel starts.
    pub left: f64,
}

impl<B: DrawingBackend> Canvas<B> {
    pub fn new(backend: B, scale: f64) -> Self {
        Self { area: backend.into_drawing_area(), scale, left: 0.0 }
    }

    fn pixel(&self, (x, y): Point) -> (i32, i32) {
        (((x + self.left) * self.scale).round() as i32, (y * self.scale).round() as i32)
    }

    fn pixels(&self, points: &[Point]) -> Vec<(i32, i32)> {
        let mut pixels: Vec<_> = points.iter().map(|&point| self.pixel(point)).collect();
        pixels.dedup();
        pixels
    }

    fn draw<E: Drawable<B>>(&self, element: E) -> Result<()>
    where
        for<'e> &'e E: PointCollection<'e, (i32, i32)>,
    {
        self.area.draw(&element).map_err(failed)
    }

    pub fn clear(&self) -> Result<()> {
        self.area.fill(&WHITE).map_err(failed)
    }

    pub fn finish(self) -> Result<()> {
        self.area.present().map_err(failed)
    }

    pub fn rectangle(&self, corners: [Point; 2], colour: Colour) -> Result<()> {
        self.draw(Rectangle::new(corners.map(|corner| self.pixel(corner)), paint(colour).filled()))
    }

    pub fn line(&self, points: &[Point], colour: Colour, width: f64) -> Result<()> {
        let style = paint(colour).stroke_width((width * self.scale) as u32);
        self.draw(PathElement::new(self.pixels(points), style))
    }

    pub fn polygon(&self, points: &[Point], colour: Colour, opacity: f64) -> Result<()> {
        self.draw(Polygon::new(self.pixels(points), paint(colour).mix(opacity).filled()))
    }

    pub fn disc(&self, center: Point, radius: f64, colour: Colour) -> Result<()> {
        self.draw(Circle::new(self.pixel(center), (radius * self.scale) as i32, paint(colour).filled()))
    }

    pub fn ring(&self, center: Point, radius: f64) -> Result<()> {
        let style = paint(Colour::INK).stroke_width(self.scale as u32);
        self.draw(Circle::new(self.pixel(center), (radius * self.scale) as i32, style))
    }

    /// Text whose middle is level with `at`, or for `is_upright` text that runs up through it.
    pub fn text(
        &self,
        text: &str,
        at: Point,
        (size, colour, side): (f64, Colour, HPos),
        is_upright: bool,
    ) -> Result<()> {
        let font = (FONT, size * self.scale).into_font();
        let font = if is_upright { font.transform(FontTransform::Rotate270) } else { font };
        let style = font.color(&paint(colour)).pos(Pos::new(side, VPos::Center));
        // plotters' own rasteriser sets text a little higher than an SVG viewer does.
        let at = if self.scale > 1.0 && !is_upright { (at.0, at.1 + size / 7.0) } else { at };
        if text.is_empty() { Ok(()) } else { self.area.draw_text(text, &style, self.pixel(at)).map_err(failed) }
    }
}
