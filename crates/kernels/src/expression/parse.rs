use serde_json::Value;

use crate::registry::{Kind, MAX_DEPTH, tree};
use crate::{Error, Result};

/// The tree of an expression, with parameters as they were given.
pub fn parse(text: &str, kind: Kind) -> Result<Value> {
    let mut parser = Parser { text, rest: text, depth: 0, kind };
    let tree = parser.sum()?;
    match parser.peek() {
        None => Ok(tree),
        Some('-') => Err(parser.fail("a difference of kernels is not a kernel; use `+` or `*`")),
        Some(_) => Err(parser.expected("`+`, `*` or the end")),
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
    /// What the whole expression is, and so what an unknown name is taken for.
    kind: Kind,
}

/// Where a kernel is expected, a bare number is the constant kernel.
fn as_kernel(value: Value) -> Value {
    if value.is_number() { tree::node("constant", [("value".into(), value)]) } else { value }
}

fn combine(name: &str, mut parts: Vec<Value>) -> Value {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    tree::node(name, [("parts".into(), parts.into_iter().map(as_kernel).collect())])
}

impl<'a> Parser<'a> {
    fn fail(&self, problem: impl Into<String>) -> Error {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        Error::Syntax { position, problem: problem.into() }
    }

    fn expected(&mut self, what: &str) -> Error {
        let found = self.peek().map_or("the end".into(), |found| format!("`{found}`"));
        self.fail(format!("expected {what}, found {found}"))
    }

    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, keep: impl FnMut(char) -> bool) -> &'a str {
        let rest = self.rest.trim_start_matches(keep);
        let taken = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        taken
    }

    fn sum(&mut self) -> Result<Value> {
        // A level of kernels takes two of these at most: a list and its item.
        self.depth += 1;
        if self.depth > 2 * MAX_DEPTH + 2 {
            return Err(Error::TooDeep { limit: MAX_DEPTH });
        }
        let mut parts = vec![self.product()?];
        while self.eat("+") {
            parts.push(self.product()?);
        }
        self.depth -= 1;
        Ok(combine("sum", parts))
    }

    fn product(&mut self) -> Result<Value> {
        let mut parts = vec![self.power()?];
        while self.eat("*") {
            parts.push(self.power()?);
        }
        let (numbers, kernels): (Vec<_>, Vec<_>) = parts.into_iter().partition(Value::is_number);
        let factor: f64 = numbers.iter().filter_map(Value::as_f64).product();
        Ok(match (numbers.len(), kernels.len()) {
            (0, _) => combine("product", kernels),
            (1, 0) => combine("product", numbers),
            _ if !factor.is_finite() => return Err(self.fail("this product is too large")),
            (_, 0) => factor.into(),
            _ => {
                tree::node("scaled", [("factor".into(), factor.into()), ("kernel".into(), combine("product", kernels))])
            }
        })
    }

    fn power(&mut self) -> Result<Value> {
        let base = self.atom()?;
        if self.eat("^") || self.eat("**") {
            let exponent = self.number()?;
            if let (Some(base), Some(exponent)) = (base.as_f64(), exponent.as_f64()) {
                let power = base.powf(exponent);
                return if power.is_finite() { Ok(power.into()) } else { Err(self.fail("this power is not finite")) };
            }
            return Ok(tree::node("power", [("kernel".into(), base), ("exponent".into(), exponent)]));
        }
        Ok(base)
    }

    fn atom(&mut self) -> Result<Value> {
        match self.peek() {
            Some('"') => self.string(),
            Some('0'..='9' | '.' | '-') => self.number(),
            Some(letter) if letter.is_alphabetic() => self.call(),
            _ if self.eat("(") => {
                let inner = self.sum()?;
                if self.eat(")") { Ok(inner) } else { Err(self.expected("`)`")) }
            }
            _ if self.eat("[") => {
                let mut items = Vec::new();
                self.list("]", |parser| parser.sum().map(|item| items.push(item)))?;
                Ok(items.into())
            }
            _ => Err(self.expected("a kernel or a number, as in `rbf(gamma=0.1)`")),
        }
    }

    fn list(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") {
                return if self.eat(close) { Ok(()) } else { Err(self.expected(&format!("`,` or `{close}`"))) };
            }
        }
        Ok(())
    }

    fn number(&mut self) -> Result<Value> {
        self.peek();
        let start = self.rest;
        let mut previous = 'e';
        let digits = self.take_while(|next| {
            let signs = matches!(next, '+' | '-') && matches!(previous, 'e' | 'E');
            previous = next;
            signs || next.is_ascii_digit() || matches!(next, '.' | 'e' | 'E')
        });
        match (digits.parse::<u64>(), digits.parse::<f64>()) {
            (Ok(whole), _) => Ok(whole.into()),
            (_, Ok(number)) if number.is_finite() => Ok(number.into()),
            _ => {
                self.rest = start;
                Err(self.expected("a finite number"))
            }
        }
    }

    fn string(&mut self) -> Result<Value> {
        let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let Some(Ok(text)) = stream.next() else { return Err(self.fail("this string is not closed")) };
        self.rest = &self.rest[stream.byte_offset()..];
        Ok(text.into())
    }

    fn name(&mut self) -> &'a str {
        self.peek();
        self.take_while(|next| next.is_alphanumeric() || matches!(next, '_' | '.'))
    }

    fn call(&mut self) -> Result<Value> {
        let declaration = tree::find_any(self.name(), self.kind)?;
        let mut args: Vec<(String, Value)> = Vec::new();
        if self.eat("(") {
            self.list(")", |parser| {
                let start = parser.rest;
                let mut name = parser.name();
                if !parser.eat("=") {
                    parser.rest = start;
                    let Some(param) = declaration.params.get(args.len()) else {
                        return Err(parser.fail(format!("too many arguments for `{}`", declaration.name)));
                    };
                    name = param.name;
                }
                let names: Vec<_> = declaration.params.iter().map(|param| param.name).collect();
                if !names.contains(&name) {
                    return Err(tree::unknown_parameter(declaration.name, name, &names));
                }
                if args.iter().any(|arg| arg.0 == name) {
                    return Err(parser.fail(format!("`{name}` is given twice")));
                }
                let before = parser.rest;
                let word = parser.name();
                if ["nan", "inf", "auto", "scale"].contains(&word) {
                    return Err(
                        parser.fail(format!("`{name}` cannot be `{word}`; give a finite number or leave it out"))
                    );
                }
                parser.rest = before;
                args.push((name.into(), parser.sum()?));
                Ok(())
            })?;
        }
        Ok(tree::node(declaration.name, args))
    }
}
