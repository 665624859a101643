//! The libraries' messages, with the options that they name as Python's arguments.

use slic_host::{Message, Remedy};

/// The arguments for which `None` is a choice. For the others it is the default, and the choice is `"none"`.
const TAKE_NONE: [&str; 2] = ["channel_axis", "background"];

/// `mask`, or `range="p1,p99"`.
pub fn as_argument(remedy: &Remedy) -> String {
    let name = remedy.name();
    let Some(value) = remedy.value() else { return name.to_owned() };
    let is_number = |text: &str| text.parse::<f64>().is_ok_and(f64::is_finite);
    match value {
        "true" => format!("{name}=True"),
        "false" => format!("{name}=False"),
        "nan" => format!("{name}=numpy.nan"),
        "none" if TAKE_NONE.contains(&name) => format!("{name}=None"),
        _ if is_number(value) => format!("{name}={value}"),
        _ if value.split(',').all(is_number) => format!("{name}=({})", value.replace(',', ", ")),
        _ => format!("{name}={value:?}"),
    }
}

pub fn worded(message: &Message) -> String {
    message.worded(as_argument)
}
