//! The flags that decide the labels. Each is one of the engine's options, which parses and checks its value.

use clap::{Arg, ArgAction, ArgMatches, Command};
use slic_host::Options;

use crate::console;

struct Flag {
    /// The option's name. The flag has hyphens for its underscores.
    name: &'static str,
    /// The form of its value, or nothing for a switch.
    form: &'static str,
    help: &'static str,
}

const SEGMENTATION: &[Flag] = &[
    Flag { name: "n_segments", form: "N", help: "About how many segments to make [default: 100]" },
    Flag {
        name: "segment_size",
        form: "S|SZ,SY,SX",
        help: "About how long a segment is, instead of a count: in voxels along the finest axis or along each, or with \
               a unit as in 5um",
    },
    Flag {
        name: "compactness",
        form: "C",
        help: "How much position counts against colour; higher gives squarer segments [default: 10 with Lab, \
               otherwise as the noise needs]",
    },
    Flag { name: "max_num_iter", form: "N", help: "Iterations of k-means [default: 10]" },
    Flag {
        name: "sigma",
        form: "S|SZ,SY,SX",
        help: "The width of a Gaussian blur before clustering. One value is divided by each axis's spacing \
               [default: as the noise needs, or 0 with --compactness]",
    },
    Flag {
        name: "spacing",
        form: "Z,Y,X|file|none",
        help: "The distance between voxels along each axis; `none` passes over the file's voxel size [default: the \
               file's, or else 1 for each]",
    },
    Flag {
        name: "convert2lab",
        form: "true|false",
        help: "Whether the channels are RGB, to be converted to Lab [default: for three, unless the file says otherwise]",
    },
    Flag {
        name: "enforce_connectivity",
        form: "true|false",
        help: "Whether to make each label one connected piece [default: true]",
    },
    Flag {
        name: "min_size_factor",
        form: "F",
        help: "Pieces smaller than this times the mean segment join a neighbour. It chooses --merge skimage \
               [default: 0.5]",
    },
    Flag {
        name: "max_size_factor",
        form: "F",
        help: "Pieces larger than this times the mean segment are cut. It chooses --merge skimage [default: 3]",
    },
    Flag { name: "slic_zero", form: "", help: "Run SLICO, which adapts the compactness to each segment" },
    Flag {
        name: "start_label",
        form: "0|1",
        help: "The first label. Masked voxels get the one before it: 0, or -1 in signed labels [default: 1]",
    },
    Flag {
        name: "channel_axis",
        form: "AXIS|none",
        help: "The axis that holds the channels, by its number or its name [default: from the file; in a bare array, the \
               last of H,W,3 or of four axes]",
    },
    Flag {
        name: "frames",
        form: "AXIS|t|none",
        help: "Segment each index along this axis by itself: its number, or its name such as t [default: the file's \
               time axis]",
    },
    Flag {
        name: "track",
        form: "",
        help: "Start each frame from the last one's centres, so that a segment keeps its label from frame to frame",
    },
    Flag {
        name: "mode",
        form: "fast|exact",
        help: "`exact` gives scikit-image's very labels, and takes none of the defaults that follow the data \
               [default: fast]",
    },
    Flag {
        name: "merge",
        form: "skimage|similar",
        help: "Which neighbour a stray fragment joins: the last one seen, as in scikit-image, or the most similar \
               [default: similar]",
    },
    Flag {
        name: "refine",
        form: "",
        help: "Refine the segments, for better boundaries and exactly the count that is asked for",
    },
    Flag {
        name: "range",
        form: "auto|minmax|none|LO,HI|pLO,pHI",
        help: "The intensities that are scaled to 0 and 1, as values or percentiles. Those outside are clipped [default: \
               auto, the extremes less outliers]",
    },
    Flag {
        name: "nodata",
        form: "VALUE|nan|none",
        help: "Mask the voxels that have this value; `none` keeps all those of every file [default: the file's nodata \
               value, and NaN]",
    },
];

const PART: &[Flag] = &[
    Flag {
        name: "crop",
        form: "A:B,C:D",
        help: "Segment only this box, with a range for each spatial axis as in NumPy: 0:64,:,100:356",
    },
    Flag { name: "channels", form: "C,C", help: "Use only these channels, counted from 0" },
    Flag {
        name: "channel_weights",
        form: "W,W",
        help: "Multiply each channel that is used by its weight, after scaling. Lab is then off unless it is asked for",
    },
    Flag {
        name: "range_per_channel",
        form: "true|false",
        help: "Scale each channel by its own extremes, or by its own percentiles of --range [default: for stains \
               that the file calls separate]",
    },
];

/// This one is a switch that can also be turned off, as `--range-per-channel=false`.
const OPTIONAL_VALUE: &str = "range_per_channel";

impl Flag {
    fn arg(&self) -> Arg {
        let name = self.name;
        let arg = Arg::new(name).long(name.replace('_', "-")).help(self.help).action(ArgAction::Set);
        if self.form.is_empty() {
            return arg.num_args(0).default_missing_value("true");
        }
        let parse = move |text: &str| match Options::new().set(name, text) {
            Ok(()) => Ok(text.to_owned()),
            Err(error) => Err(error.message().worded(console::flag)),
        };
        let arg = arg.value_name(self.form).value_parser(parse);
        if name == OPTIONAL_VALUE {
            return arg.num_args(0..=1).require_equals(true).default_missing_value("true");
        }
        arg.allow_hyphen_values(true)
    }
}

/// The options that the flags give. All others stay as not given.
pub struct OptionArgs(pub Options);

impl clap::Args for OptionArgs {
    fn augment_args(command: Command) -> Command {
        let command = command.next_help_heading("Segmentation").args(SEGMENTATION.iter().map(Flag::arg));
        command.next_help_heading("Part and channels").args(PART.iter().map(Flag::arg))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for OptionArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut args = Self(Options::new());
        args.update_from_arg_matches(matches)?;
        Ok(args)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for Flag { name, .. } in SEGMENTATION.iter().chain(PART) {
            if let Some(text) = matches.get_one::<String>(name) {
                self.0.set(name, text).expect("the flag's parser has tried this value");
            }
        }
        Ok(())
    }
}
