use serde_json::Value;

use crate::registry::{Domain, Kind, tree};

/// How tightly an expression holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Scaled,
    Product,
    Power,
    Atom,
}

/// The expression that parses back to this tree.
pub fn print(value: &Value) -> String {
    printed(value).0
}

/// The expression, in brackets unless it binds more tightly than its surroundings.
fn inside(value: &Value, surroundings: Binding) -> String {
    let (text, binding) = printed(value);
    if binding > surroundings { text } else { format!("({text})") }
}

fn printed(value: &Value) -> (String, Binding) {
    let join = |items: &[Value], binding, between| {
        (items.iter().map(|item| inside(item, binding)).collect::<Vec<_>>().join(between), binding)
    };
    let Some((name, args)) = tree::open(value) else {
        let text = match value {
            Value::Array(items) => format!("[{}]", items.iter().map(print).collect::<Vec<_>>().join(", ")),
            Value::Number(number) => number.to_string().trim_end_matches(".0").into(),
            other => other.to_string(),
        };
        return (text, Binding::Atom);
    };
    match (name, args["parts"].as_array().filter(|parts| parts.len() > 1)) {
        ("sum", Some(parts)) => join(parts, Binding::Sum, " + "),
        ("product", Some(parts)) => join(parts, Binding::Product, " * "),
        ("scaled", _) => {
            (format!("{} * {}", print(&args["factor"]), inside(&args["kernel"], Binding::Scaled)), Binding::Scaled)
        }
        ("power", _) => {
            (format!("{}^{}", inside(&args["kernel"], Binding::Power), print(&args["exponent"])), Binding::Power)
        }
        _ => (call(name, args), Binding::Atom),
    }
}

fn call(name: &str, args: &Value) -> String {
    let params = tree::find_any(name, Kind::Kernel).map_or(&[][..], |declaration| declaration.params);
    let given = params.iter().enumerate().filter(|(_, param)| !args[param.name].is_null());
    let args: Vec<_> = given
        .map(|(place, param)| match (place, param.domain) {
            (0, Domain::Part(_)) => print(&args[param.name]),
            _ => format!("{}={}", param.name, print(&args[param.name])),
        })
        .collect();
    format!("{name}({})", args.join(", "))
}
