//! The hyperparameters that are fitted, and the coordinates that the optimiser sees them in.

use mercer_kernels::AnyKernel;
use mercer_kernels::registry::{Domain, Setting};

use crate::core::error::require;
use crate::{Error, Kind, ParameterType, Result, Value};

/// The name of the noise among the bounds.
pub(super) const NOISE: &str = "noise";

/// No bound that was not asked for stops a parameter before its powers would overflow.
const HUGE: f64 = 1e100;

#[derive(Debug, Clone)]
pub(super) struct Hyperparameters {
    pub kernel: AnyKernel,
    pub noise: f64,
}

/// What a parameter does, as far as finding a start goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    Amplitude,
    Noise,
    Period,
    /// One of the list in `length_scales`.
    ColumnScale,
    /// Any other positive number, such as a width.
    Shape,
    /// A number that may be 0 or less. Its coordinate is its inverse hyperbolic sine.
    Offset,
}

#[derive(Debug, Clone)]
pub(super) struct Free {
    pub name: String,
    pub role: Role,
    start: f64,
    bounds: (f64, f64),
}

impl Free {
    fn of(setting: Setting, kernel: &AnyKernel) -> Option<Self> {
        let (name, start) = (setting.name, setting.value?);
        let (owner, field) = name.rsplit_once('.')?;
        let role = match (owner.split('#').next()?, field) {
            _ if setting.domain == Domain::Real || start == 0.0 => Role::Offset,
            ("scaled" | "constant", _) => Role::Amplitude,
            ("length_scales", _) => Role::ColumnScale,
            (_, "period") => Role::Period,
            _ => Role::Shape,
        };
        let bounds = match setting.domain {
            // A covariance must stay positive semi-definite, which a polynomial's negative `coef0` is not.
            Domain::Real if kernel.with(&name, -1e-3).is_ok_and(|below| below.is_psd()) => (-HUGE, HUGE),
            Domain::Real | Domain::NonNegative if role == Role::Offset => (0.0, HUGE),
            Domain::Positive | Domain::NonNegative => (HUGE.recip(), HUGE),
            Domain::Fraction => (HUGE.recip(), 1.0),
            _ => return None,
        };
        Some(Self { name, role, start, bounds })
    }

    pub fn coordinate(&self, value: f64) -> f64 {
        if self.role == Role::Offset { value.asinh() } else { value.ln() }
    }

    /// The start and the bounds come back to the last bit.
    fn value(&self, coordinate: f64) -> f64 {
        let exact =
            [self.bounds.0, self.bounds.1, self.start].into_iter().find(|&own| self.coordinate(own) == coordinate);
        exact.unwrap_or(if self.role == Role::Offset { coordinate.sinh() } else { coordinate.exp() })
    }

    /// The derivative of the value by the coordinate.
    fn rate(&self, coordinate: f64) -> f64 {
        if self.role == Role::Offset { coordinate.cosh() } else { coordinate.exp() }
    }

    pub fn range(&self) -> (f64, f64) {
        (self.coordinate(self.bounds.0), self.coordinate(self.bounds.1))
    }
}

/// Hyperparameters by coordinates: the kernel's free parameters, then the noise if it is free.
#[derive(Debug, Clone)]
pub(super) struct Space {
    pub given: Hyperparameters,
    pub free: Vec<Free>,
    /// The least noise, as a share of each row's prior variance.
    pub jitter: f64,
    /// The places of those whose bounds were asked for.
    bounded: Vec<usize>,
}

/// Which hyperparameters an estimator asks to have fitted.
pub(super) struct Request<'a> {
    pub fit_kernel: bool,
    pub fit_noise: bool,
    pub held: &'a [String],
    pub bounds: &'a [(String, f64, f64)],
}

/// Whether `name` is a parameter's full name or its bare one, with or without its place in a list.
fn is_called(full: &str, name: &str) -> bool {
    let unplaced = full.split('[').next().unwrap_or(full);
    [full, unplaced].iter().any(|own| *own == name || own.rsplit('.').next() == Some(name))
}

impl Space {
    pub fn new(given: Hyperparameters, request: &Request<'_>) -> Result<Self> {
        let settings = given.kernel.parameters();
        let bounded_names = request.bounds.iter().map(|bound| &bound.0).filter(|&name| name != NOISE);
        for name in request.held.iter().chain(bounded_names) {
            if !settings.iter().any(|setting| is_called(&setting.name, name)) {
                let valid = settings.iter().map(|setting| setting.name.as_str()).collect::<Vec<_>>().join(", ");
                let valid = if valid.is_empty() { "none".into() } else { valid };
                return Err(Error::UnknownParameter { owner: given.kernel.to_string(), name: name.clone(), valid });
            }
        }
        let is_free = |own: &Setting| request.fit_kernel && !request.held.iter().any(|name| is_called(&own.name, name));
        let mut free: Vec<Free> =
            settings.into_iter().filter(is_free).filter_map(|setting| Free::of(setting, &given.kernel)).collect();
        if request.fit_noise && given.noise > 0.0 {
            free.push(Free { name: NOISE.into(), role: Role::Noise, start: given.noise, bounds: (HUGE.recip(), HUGE) });
        }
        let mut bounded = Vec::new();
        for (name, low, high) in request.bounds {
            let is_meant = |own: &Free| (own.role == Role::Noise) == (name == NOISE) && is_called(&own.name, name);
            for (place, own) in free.iter_mut().enumerate().filter(|(_, own)| is_meant(own)) {
                own.bounds = (low.max(own.bounds.0), high.min(own.bounds.1));
                let expected = format!("a low and a high value that `{name}` can take");
                require(low <= high && own.bounds.0 <= own.bounds.1, "bounds", &expected, format!("{low} and {high}"))?;
                bounded.push(place);
            }
        }
        Ok(Self { given, free, jitter: 0.0, bounded })
    }

    /// The given values, moved inside their bounds.
    pub fn start(&self) -> Vec<f64> {
        self.clamped(self.free.iter().map(|own| own.coordinate(own.start)).collect())
    }

    pub fn clamped(&self, mut point: Vec<f64>) -> Vec<f64> {
        for (coordinate, own) in point.iter_mut().zip(&self.free) {
            *coordinate = coordinate.clamp(own.range().0, own.range().1);
        }
        point
    }

    pub fn ranges(&self) -> Vec<(f64, f64)> {
        self.free.iter().map(Free::range).collect()
    }

    pub fn places(&self, role: Role) -> Vec<usize> {
        (0..self.free.len()).filter(|&place| self.free[place].role == role).collect()
    }

    /// The names of the kernel's free parameters.
    pub fn kernel_names(&self) -> Vec<&str> {
        self.free.iter().filter(|own| own.role != Role::Noise).map(|own| own.name.as_str()).collect()
    }

    /// On exact data the likelihood rises as the noise falls, until rounding takes over. So a fitted
    /// noise with no bound of its own stays above the rounding in a covariance of `rows` rows, both
    /// as a share of the prior variance and of the targets' `variance`.
    pub fn with_noise_floor(mut self, rows: usize, variance: f64) -> Self {
        if let Some(own) = self.free.last_mut().filter(|own| own.role == Role::Noise && own.bounds.0 == HUGE.recip()) {
            self.jitter = 8.0 * f64::EPSILON * rows.max(100) as f64;
            own.bounds.0 = (100.0 * self.jitter * variance).clamp(own.bounds.0, own.bounds.1);
        }
        self
    }

    pub fn at(&self, point: &[f64]) -> Result<Hyperparameters> {
        let (mut changes, mut noise) = (Vec::new(), self.given.noise);
        for (own, &coordinate) in self.free.iter().zip(point) {
            match own.role {
                Role::Noise => noise = own.value(coordinate),
                _ => changes.push((own.name.as_str(), own.value(coordinate))),
            }
        }
        let kernel =
            if changes.is_empty() { self.given.kernel.clone() } else { self.given.kernel.with_all(&changes)? };
        Ok(Hyperparameters { kernel, noise })
    }

    /// The gradient by the coordinates, from those by the kernel's parameters and by the noise.
    pub fn gradient(&self, point: &[f64], by_kernel: &[f64], by_noise: f64) -> Vec<f64> {
        let slopes = by_kernel.iter().chain([&by_noise]);
        self.free
            .iter()
            .zip(point)
            .zip(slopes)
            .map(|((own, &coordinate), slope)| slope * own.rate(coordinate))
            .collect()
    }

    /// The parameters that lie on a bound that was asked for.
    pub fn on_bounds(&self, point: &[f64]) -> Vec<String> {
        let is_on = |&place: &usize| <[f64; 2]>::from(self.free[place].range()).contains(&point[place]);
        let places = (0..self.free.len()).filter(|place| self.bounded.contains(place)).filter(is_on);
        places.map(|place| self.free[place].name.clone()).collect()
    }
}

/// One of an estimator's `bounds`.
impl ParameterType for (String, f64, f64) {
    const KIND: Kind = Kind::Interval;

    fn to_value(&self) -> Value {
        Value::Word(format!("{}:{}:{}", self.0, self.1, self.2))
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        let parts = match value {
            Value::List(parts) => parts.clone(),
            other => other.to_string().split(':').map(Value::from).collect(),
        };
        match &parts[..] {
            [Value::Word(name), Value::Number(low), Value::Number(high)] => Ok(Some((name.clone(), *low, *high))),
            _ => Ok(None),
        }
    }
}
