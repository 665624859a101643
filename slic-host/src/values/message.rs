//! Text that names options, which each interface words in its own terms.

use std::borrow::Cow;
use std::{fmt, io};

/// An option that a [`Message`] names, perhaps with a value to give it.
///
/// The command words `Remedy::set("range", "p1,p99")` as `--range p1,p99`, and Python as `range="p1,p99"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remedy {
    name: Cow<'static, str>,
    value: Option<Cow<'static, str>>,
}

impl Remedy {
    /// An option, by its name in snake case.
    pub fn option(name: impl Into<Cow<'static, str>>) -> Self {
        Self { name: name.into(), value: None }
    }

    /// An option with a value, which is text as [`Options::set`](crate::Options::set) takes it.
    pub fn set(name: impl Into<Cow<'static, str>>, value: impl fmt::Display) -> Self {
        Self { name: name.into(), value: Some(value.to_string().into()) }
    }

    /// The option's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value to give it, if the message has one in mind.
    pub fn value(&self) -> Option<&str> {
        self.value.as_deref()
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{} = {value}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Part {
    Text(String),
    Remedy(Remedy),
}

/// The text of an error, a warning or a note, with [`Remedy`] values in it. [`message!`](crate::message!) makes one.
///
/// ```
/// use slic_host::{Remedy, message};
///
/// let message = message!("outliers crush the contrast; give ", Remedy::set("range", "p1,p99"));
/// assert_eq!(message.to_string(), "outliers crush the contrast; give range = p1,p99");
/// let as_flag = |remedy: &Remedy| format!("--{} {}", remedy.name(), remedy.value().unwrap_or_default());
/// assert_eq!(message.worded(as_flag), "outliers crush the contrast; give --range p1,p99");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Message {
    /// No text is empty, or follows another, so equal messages have equal parts.
    parts: Vec<Part>,
}

/// Joins strings, [`Remedy`] values and messages into a [`Message`].
#[macro_export]
macro_rules! message {
    ($($part:expr),* $(,)?) => {
        $crate::Message::default()$(.and($part))*
    };
}

impl Message {
    /// This message, and then more.
    #[must_use]
    pub fn and(mut self, more: impl Into<Self>) -> Self {
        for part in more.into().parts {
            match (self.parts.last_mut(), part) {
                (Some(Part::Text(last)), Part::Text(text)) => last.push_str(&text),
                (_, part) => self.parts.push(part),
            }
        }
        self
    }

    /// The message that an I/O error carries, as itself or as an [`Error`](crate::Error), or else the error's text.
    pub fn of_io(error: &io::Error) -> Self {
        let inner = error.get_ref();
        if let Some(message) = inner.and_then(|inner| inner.downcast_ref::<Self>()) {
            return message.clone();
        }
        match inner.and_then(|inner| inner.downcast_ref::<crate::Error>()) {
            Some(error) => error.message().clone(),
            None => error.to_string().into(),
        }
    }

    /// The whole text, with each remedy as `word` words it.
    pub fn worded(&self, mut word: impl FnMut(&Remedy) -> String) -> String {
        let mut worded = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => worded.push_str(text),
                Part::Remedy(remedy) => worded.push_str(&word(remedy)),
            }
        }
        worded
    }

    /// The options that it names, in order.
    pub fn remedies(&self) -> impl Iterator<Item = &Remedy> {
        self.parts.iter().filter_map(|part| match part {
            Part::Text(_) => None,
            Part::Remedy(remedy) => Some(remedy),
        })
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        let parts = if text.is_empty() { Vec::new() } else { vec![Part::Text(text)] };
        Self { parts }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<fmt::Arguments<'_>> for Message {
    fn from(text: fmt::Arguments<'_>) -> Self {
        text.to_string().into()
    }
}

impl From<Remedy> for Message {
    fn from(remedy: Remedy) -> Self {
        Self { parts: vec![Part::Remedy(remedy)] }
    }
}

impl From<&Self> for Message {
    fn from(message: &Self) -> Self {
        message.clone()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(Remedy::to_string))
    }
}

impl std::error::Error for Message {}
