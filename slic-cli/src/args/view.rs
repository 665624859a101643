//! The flags that say what a picture shows.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use slic_workflow::{Layer, Position, View};

#[derive(clap::Args)]
#[command(next_help_heading = "Picture")]
pub struct ViewArgs {
    /// The slices of a volume to show: one across its first axis, the three through a voxel, or named ones such as
    /// y=80,y=90 [default: the three through its middle]
    #[arg(long, value_name = "Z|Z,Y,X|AXIS=N,...", value_delimiter = ',', allow_hyphen_values = true)]
    slice: Vec<Position>,

    /// The frame to show, along the axis of time or the one named, such as t=5 or 0=5 [default: the first]
    #[arg(long, value_name = "N|AXIS=N", allow_hyphen_values = true)]
    frame: Option<Position>,

    /// Enlarge the picture, or shrink it with a factor below 1. Boundaries stay one pixel wide [default: 1]
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    zoom: Option<f64>,

    /// What to draw, such as means or classes,boundaries [default: boundaries]
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = layers())]
    draw: Vec<Layer>,
}

fn layers() -> impl TypedValueParser<Value = Layer> {
    let names = PossibleValuesParser::new([
        PossibleValue::new("boundaries").help("A line between segments"),
        PossibleValue::new("means").help("Each segment in its mean colour"),
        PossibleValue::new("classes").help("A tint for each label, with the image showing through"),
    ]);
    names.try_map(|name| name.parse::<Layer>())
}

impl ViewArgs {
    pub fn view(self) -> View {
        let mut view = View::default();
        view.slice = self.slice;
        view.frame = self.frame;
        view.zoom = self.zoom;
        view.draw = self.draw;
        view
    }
}
