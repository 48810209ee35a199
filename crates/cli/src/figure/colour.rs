//! Colours that stay apart for colour-blind readers.

/// Red, green and blue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Colour(pub [u8; 3]);

/// Okabe and Ito's palette, with grey for its black, which marks support vectors.
const SERIES: [u32; 8] = [0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0xd55e00, 0x56b4e9, 0xc9bd1e, 0x777777];

/// Evenly spaced stops of the viridis map.
const RAMP: [u32; 9] = [0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725];

impl Colour {
    /// The colour of text and axes.
    pub const INK: Self = Self([34; 3]);
    /// The colour of what matters less.
    pub const GREY: Self = Self([150; 3]);
    /// The background.
    pub const WHITE: Self = Self([255; 3]);

    /// How many series there are before colours come round again.
    pub(super) const COUNT: usize = SERIES.len();

    fn hex(code: u32) -> Self {
        let [_, channels @ ..] = code.to_be_bytes();
        Self(channels)
    }

    fn towards(self, other: Self, share: f64) -> Self {
        Self([0, 1, 2].map(|i| (f64::from(self.0[i]) * (1.0 - share) + f64::from(other.0[i]) * share).round() as u8))
    }

    /// The colour of the series with this number.
    pub fn series(number: usize) -> Self {
        Self::hex(SERIES[number % Self::COUNT])
    }

    /// From dark violet at 0 to yellow at 1.
    pub fn ramp(share: f64) -> Self {
        let place = share.clamp(0.0, 1.0) * (RAMP.len() - 1) as f64;
        let stop = (place as usize).min(RAMP.len() - 2);
        Self::hex(RAMP[stop]).towards(Self::hex(RAMP[stop + 1]), place - stop as f64)
    }

    /// The background of a series: its colour made pale, and less so each time colours come round.
    pub fn region(number: usize) -> Self {
        Self::series(number).towards(Self::WHITE, 0.78 - 0.15 * (number / Self::COUNT % 4) as f64)
    }

    /// The same hue, light enough to draw on.
    pub fn pale(self) -> Self {
        self.towards(Self::WHITE, 0.78)
    }
}
