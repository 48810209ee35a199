//! The text form of a kernel: `0.5 * rbf(gamma=2) + polynomial(degree=2)`.
//!
//! ```text
//! sum     = product { "+" product }
//! product = power { "*" power }
//! power   = atom [ "^" number ]
//! atom    = number | string | "(" sum ")" | "[" sum { "," sum } "]" | name [ "(" arguments ")" ]
//! ```
//!
//! Arguments are `name=value`, or positional in the declared order.

mod parse;
mod print;

pub(crate) use parse::parse;
pub(crate) use print::print;
