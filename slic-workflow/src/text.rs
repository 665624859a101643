//! Numbers and shapes as messages and summaries give them.

/// `2 x 3 x 4`.
pub fn dimensions(lengths: &[usize]) -> String {
    let lengths: Vec<_> = lengths.iter().map(usize::to_string).collect();
    lengths.join(" x ")
}

/// `1 seed`, or `2 seeds`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A sample's value, as short as its precision allows: samples are often `f32`, and may be huge or tiny.
pub fn intensity(value: f64) -> String {
    let is_single = f64::from(value as f32) == value;
    let text = if is_single { format!("{:?}", value as f32) } else { format!("{value:?}") };
    text.trim_end_matches(".0").to_owned()
}
