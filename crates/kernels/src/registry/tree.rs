//! Operations on a kernel's serialised tree, `{"name": {"parameter": value, ...}}`.
//!
//! Working on the tree under its declarations is what lets one validator, one binder and one
//! setter serve every kernel, including those in other crates.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Declaration, Domain, Fallback, Kind, MAX_DEPTH, MAX_MAPS, Setting, abridged, find};
use crate::{Error, Kernel, Result, Sample, expression};

type Args = Map<String, Value>;

/// The node for a name and its arguments.
pub fn node(name: &str, args: impl IntoIterator<Item = (String, Value)>) -> Value {
    Value::Object(Args::from_iter([(name.into(), Value::Object(args.into_iter().collect()))]))
}

/// A node's name and arguments. A unit struct has null in place of arguments.
pub fn open(node: &Value) -> Option<(&str, &Value)> {
    let (name, args) = node.as_object().filter(|node| node.len() == 1)?.iter().next()?;
    Some((name, args))
}

/// The declaration of a name where either kind may stand.
pub fn find_any(name: &str, likely: Kind) -> Result<&'static Declaration> {
    let other = if likely == Kind::Kernel { Kind::Map } else { Kind::Kernel };
    find(likely, name).or_else(|error| find(other, name).map_err(|_| error))
}

pub fn unknown_parameter(owner: &str, name: &str, valid: &[&str]) -> Error {
    let valid = if valid.is_empty() { "it takes none".into() } else { format!("it takes {}", valid.join(", ")) };
    Error::UnknownParameter { owner: abridged(owner), name: abridged(name), valid: abridged(&valid) }
}

/// Checks a tree against the declarations, resolves aliases and fills in defaults.
pub fn complete(node: &mut Value, kind: Kind) -> Result<()> {
    if !conform(node, Domain::Part(kind), 0)? {
        return Err(Error::invalid(&abridged(&expression::print(node)), format!("this is not a {}", kind.noun())));
    }
    match count_maps(node, Domain::Part(kind)) {
        ..=MAX_MAPS => Ok(()),
        count => Err(Error::Layout(format!("{count} feature maps are past the limit of {MAX_MAPS}; use fewer"))),
    }
}

/// The number of feature maps in a value that is in its domain.
fn count_maps(value: &Value, domain: Domain) -> usize {
    match domain {
        Domain::List(item @ (Domain::Part(_) | Domain::List(_))) => {
            value.as_array().into_iter().flatten().map(|value| count_maps(value, *item)).sum()
        }
        Domain::Part(kind) => {
            let Some((Ok(declaration), args)) = open(value).map(|(name, args)| (find(kind, name), args)) else {
                return 0;
            };
            let inside = declaration.params.iter().map(|param| count_maps(&args[param.name], param.domain));
            usize::from(kind == Kind::Map) + inside.sum::<usize>()
        }
        _ => 0,
    }
}

/// Whether a value is in its domain, after giving numbers the type that their field has.
fn conform(value: &mut Value, domain: Domain, depth: usize) -> Result<bool> {
    let number = value.as_f64().unwrap_or(f64::NAN);
    let inside = match domain {
        Domain::Part(kind) => return conform_part(value, kind, depth + 1),
        Domain::List(item) => {
            let Some(items) = value.as_array_mut().filter(|items| !items.is_empty()) else { return Ok(false) };
            return items.iter_mut().try_fold(true, |all, value| Ok(all && conform(value, *item, depth)?));
        }
        Domain::Text => return Ok(value.is_string()),
        Domain::Whole(least, most) => {
            let whole = value.as_u64().or((number >= 0.0 && number.fract() == 0.0).then_some(number as u64));
            return Ok(whole
                .filter(|whole| (least..=most).contains(whole))
                .map(|whole| *value = whole.into())
                .is_some());
        }
        Domain::Real => number.is_finite(),
        Domain::Positive => number > 0.0,
        Domain::NonNegative => number >= 0.0,
        Domain::Fraction => number > 0.0 && number <= 1.0,
        Domain::OneOf(choices) => choices.contains(&number),
    };
    if inside {
        *value = number.into();
    }
    Ok(inside)
}

fn conform_part(node: &mut Value, kind: Kind, depth: usize) -> Result<bool> {
    if depth > MAX_DEPTH {
        return Err(Error::TooDeep { limit: MAX_DEPTH });
    }
    let Some((name, _)) = open(node) else { return Ok(false) };
    let declaration = find(kind, name)?;
    let owner = declaration.name;
    let mut none = Args::new();
    let args = node[owner].as_object_mut().unwrap_or(&mut none);
    let names: Vec<_> = declaration.params.iter().map(|param| param.name).collect();
    if let Some(name) = args.keys().find(|name| !names.contains(&name.as_str())) {
        return Err(unknown_parameter(owner, name, &names));
    }
    let check = |name: &str, value: &mut Value, domain: Domain| {
        conform(value, domain, depth)?.then_some(()).ok_or_else(|| Error::BadParameter {
            owner: owner.into(),
            name: name.into(),
            expected: domain.to_string(),
            found: if value.is_null() { "missing or not finite".into() } else { abridged(&expression::print(value)) },
        })
    };
    for param in declaration.params {
        if let Fallback::Alias(of, convert) = param.fallback
            && let Some(mut value) = args.remove(param.name)
        {
            check(param.name, &mut value, param.domain)?;
            if args.insert(of.into(), value.as_f64().map(convert).into()).is_some_and(|old| !old.is_null()) {
                return Err(Error::invalid(owner, format!("give `{of}` or `{}`, not both", param.name)));
            }
            check(of, &mut args[of], Domain::Positive)?;
        }
    }
    for param in declaration.params {
        let default = match param.fallback {
            Fallback::Alias(..) => continue,
            Fallback::Value(value) => value.into(),
            Fallback::Required | Fallback::Auto(_) | Fallback::AutoList(_) => Value::Null,
        };
        let value = args.entry(param.name).or_insert(default);
        if !(value.is_null() && matches!(param.fallback, Fallback::Auto(_) | Fallback::AutoList(_))) {
            check(param.name, value, param.domain)?;
        }
    }
    Ok(true)
}

/// The trait object for a completed tree.
pub fn build<T: ?Sized>(node: Value) -> Result<Box<T>>
where
    Box<T>: DeserializeOwned,
{
    let Some((name, args)) = open(&node) else { return Err(Error::Layout("not a kernel".into())) };
    let built = Box::<T>::deserialize(&node).or_else(|error| match args.as_object() {
        // An expression cannot tell a unit struct from one with no fields.
        Some(args) if args.is_empty() => serde_json::from_value(serde_json::json!({ name: null })),
        _ => Err(error),
    });
    built.map_err(|error| Error::invalid(name, error.to_string()))
}

/// Whether a completed tree still has a parameter to be drawn from data.
pub fn has_automatic(node: &Value) -> bool {
    settings(node).iter().any(|setting| setting.value.is_none())
}

/// Draws each automatic parameter from the rows that its kernel sees.
pub fn bind(node: &mut Value, sample: &Sample<'_>) -> Result<()> {
    let Some((name, _)) = open(node) else { return Ok(()) };
    let declaration = find(Kind::Kernel, name)?;
    // Lists come first, since the inner map may be made of them.
    for param in declaration.params {
        if let (Fallback::AutoList(rule), Some(value @ Value::Null)) =
            (param.fallback, node[declaration.name].get_mut(param.name))
        {
            let drawn = rule(sample);
            if drawn.is_empty() || !drawn.iter().all(|item| item.is_finite() && *item > 0.0) {
                let problem =
                    format!("{} give no values for `{}`; rescale them or give a list", sample.shape(), param.name);
                return Err(Error::invalid(declaration.name, problem));
            }
            *value = drawn.into();
        }
    }
    let inner_sample = match build::<dyn Kernel>(node.clone())?.inner_map() {
        Some(map) => sample.after(&map)?,
        None => sample.clone(),
    };
    for param in declaration.params {
        let Some(value) = node[declaration.name].get_mut(param.name) else { continue };
        match (param.domain, param.fallback) {
            (_, Fallback::Auto(rule)) if value.is_null() => {
                let drawn = rule(sample);
                if !(drawn.is_finite() && drawn > 0.0) {
                    let problem = format!("the data make `{}` {drawn}; rescale them or give it a value", param.name);
                    return Err(Error::invalid(declaration.name, problem));
                }
                *value = drawn.into();
            }
            (Domain::Part(Kind::Kernel), _) => bind(value, &inner_sample)?,
            (Domain::List(Domain::Part(Kind::Kernel)), _) => {
                value.as_array_mut().into_iter().flatten().try_for_each(|part| bind(part, &inner_sample))?;
            }
            _ => {}
        }
    }
    build::<dyn Kernel>(node.clone())?.check(sample)
}

/// A numeric parameter and the JSON pointer to it.
struct Slot {
    setting: Setting,
    pointer: String,
    convert: Option<fn(f64) -> f64>,
}

fn slots(root: &Value) -> Vec<Slot> {
    fn walk(
        value: &Value,
        domain: Domain,
        name: String,
        pointer: String,
        seen: &mut HashMap<&'static str, usize>,
        slots: &mut Vec<Slot>,
    ) {
        match domain {
            Domain::Text | Domain::Part(Kind::Map) => {}
            Domain::List(item) if !value.is_null() => {
                for (place, value) in value.as_array().into_iter().flatten().enumerate() {
                    walk(value, *item, format!("{name}[{place}]"), format!("{pointer}/{place}"), seen, slots);
                }
            }
            Domain::Part(kind) => {
                let Some((Ok(declaration), args)) = open(value).map(|(name, args)| (find(kind, name), args)) else {
                    return;
                };
                let tag = declaration.name;
                let owner = match *seen.entry(tag).and_modify(|count| *count += 1).or_insert(1) {
                    1 => tag.into(),
                    count => format!("{tag}#{count}"),
                };
                for param in declaration.params {
                    let name = format!("{owner}.{}", param.name);
                    if let Fallback::Alias(of, convert) = param.fallback {
                        let setting = Setting { name, domain: param.domain, value: None };
                        slots.push(Slot { setting, pointer: format!("{pointer}/{tag}/{of}"), convert: Some(convert) });
                    } else {
                        walk(
                            &args[param.name],
                            param.domain,
                            name,
                            format!("{pointer}/{tag}/{}", param.name),
                            seen,
                            slots,
                        );
                    }
                }
            }
            _ => slots.push(Slot { setting: Setting { name, domain, value: value.as_f64() }, pointer, convert: None }),
        }
    }
    let mut slots = Vec::new();
    walk(root, Domain::Part(Kind::Kernel), String::new(), String::new(), &mut HashMap::new(), &mut slots);
    slots
}

/// Every numeric parameter of a kernel's tree.
pub fn settings(root: &Value) -> Vec<Setting> {
    slots(root).into_iter().filter(|slot| slot.convert.is_none()).map(|slot| slot.setting).collect()
}

/// Changes parameters by their full names, or by bare names that occur once.
pub fn set(root: &mut Value, changes: &[(&str, f64)]) -> Result<()> {
    let slots = slots(root);
    for &(name, value) in changes {
        let is_named = |slot: &&Slot| slot.setting.name == name || slot.setting.name.rsplit('.').next() == Some(name);
        let [slot] = slots.iter().filter(is_named).collect::<Vec<_>>()[..] else {
            let names: Vec<_> = slots.iter().map(|slot| slot.setting.name.as_str()).collect();
            return Err(unknown_parameter(&expression::print(root), name, &names));
        };
        let value = slot.convert.map_or(value, |convert| if value > 0.0 { convert(value) } else { value });
        if let Some(place) = root.pointer_mut(&slot.pointer) {
            *place = if value.is_finite() { value.into() } else { value.to_string().into() };
        }
    }
    Ok(())
}
