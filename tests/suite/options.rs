//! Options as data: their names, their text and their JSON. And messages, which name options as values.

use std::io;

use serde_json::{Value, json};
use slic_host::ndarray::Array2;
use slic_host::{
    AxisChoice, Crop, Description, ErrorKind, IntensityRange, LengthUnit, Merge, Message, Mode, Nodata, Options,
    Remedy, Spacing, memory, message, slic,
};

/// A value that is not the default for every option.
const TEXTS: [(&str, &str); 24] = [
    ("n_segments", "400"),
    ("segment_size", "2.5,10 microns"),
    ("compactness", "0.30000000000000004"),
    ("max_num_iter", "3"),
    ("sigma", "1e-1, 2"),
    ("spacing", "None"),
    ("convert2lab", "false"),
    ("enforce_connectivity", "False"),
    ("min_size_factor", "0.25"),
    ("max_size_factor", "4"),
    ("slic_zero", "true"),
    ("start_label", "0"),
    ("channel_axis", "-1"),
    ("frames", "t"),
    ("track", "true"),
    ("mode", "exact"),
    ("merge", "similar"),
    ("refine", "true"),
    ("range", "p0.1,p99.9"),
    ("nodata", "-3.4028234663852886e38"),
    ("crop", "0:64, :,-10:"),
    ("channels", "2,0"),
    ("channel_weights", "1,0.5"),
    ("range_per_channel", "false"),
];

fn all_given() -> Options {
    let mut options = Options::new();
    for (name, text) in TEXTS {
        options.set(name, text).unwrap();
    }
    options
}

#[test]
fn every_option_is_set_from_text() {
    assert_eq!(Options::NAMES, TEXTS.map(|(name, _)| name));
    let mut built = Options::new()
        .n_segments(400)
        .compactness(0.1 + 0.2)
        .max_num_iter(3)
        .sigma([0.1, 2.0])
        .spacing(Spacing::None)
        .convert2lab(false)
        .enforce_connectivity(false)
        .min_size_factor(0.25)
        .max_size_factor(4.0)
        .slic_zero(true)
        .start_label(0)
        .channel_axis(-1)
        .frames("t")
        .track(true)
        .mode(Mode::Exact)
        .merge(Merge::Similar)
        .refine(true)
        .range(IntensityRange::Percentiles(0.1, 99.9))
        .nodata(f64::from(f32::MIN))
        .channels([2, 0])
        .channel_weights([1.0, 0.5])
        .range_per_channel(false)
        .segment_size([2.5, 10.0]);
    built.segment_size.as_mut().unwrap().unit = Some(LengthUnit::Micrometre);
    built.crop = Some(Crop(vec![[Some(0), Some(64)], [None, None], [Some(-10), None]]));
    assert_eq!(all_given(), built);
}

#[test]
fn json_loses_nothing_and_has_the_names_for_keys() {
    let keys = serde_json::to_value(all_given()).unwrap().as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert!(keys.len() == Options::NAMES.len() && keys.iter().all(|key| Options::NAMES.contains(&key.as_str())));
    let others =
        Options::new().segment_size(10.0).spacing([4.0, 1.0]).nodata(Nodata::None).frames(None).channel_axis("c");
    for options in [Options::new(), all_given(), others] {
        let text = serde_json::to_string(&options).unwrap();
        assert_eq!(serde_json::from_str::<Options>(&text).unwrap(), options, "{text}");
    }
    let nan = serde_json::to_value(Options::new().nodata(f64::NAN)).unwrap();
    assert_eq!(nan["nodata"], "nan");
    assert_eq!(serde_json::from_value::<Options>(json!({"mask": "m.tif"})).unwrap(), Options::new());
}

#[test]
fn the_record_is_that_of_earlier_releases() {
    let options = Options::new().segment_size(8.0).nodata(-9999.0).crop([0..10, 5..20]).frames("t").channels([1]);
    let completed = options.complete(&[2, 7, 30, 40], Some(&Description::named(["c", "t", "y", "x"]))).unwrap();
    let record = serde_json::to_value(completed.recorded()).unwrap();
    let expected = json!({
        "n_segments": null, "segment_size": [8.0], "max_num_iter": 10, "spacing": null, "enforce_connectivity": true,
        "min_size_factor": 0.5, "max_size_factor": 3.0, "slic_zero": false, "start_label": 1, "channel_axis": 0,
        "frames": 0, "track": false, "mode": "fast", "refine": false, "nodata": "-9999.0",
        "crop": [[0, 7], [0, 10], [5, 20]], "channels": [1],
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(record.get(key), Some(value), "{key}");
    }
    let plain = serde_json::to_value(Options::new().complete(&[30, 40], None).unwrap().recorded()).unwrap();
    assert_eq!([&plain["channel_axis"], &plain["frames"], &plain["nodata"]], [&Value::Null; 3]);
    assert!(["crop", "channels", "channel_weights", "range_per_channel"].iter().all(|key| plain.get(key).is_none()));
}

#[test]
fn bad_text_is_refused_by_name() {
    let bad = [
        ("n_segments", "-1"),
        ("segment_size", "5 parsecs"),
        ("segment_size", "um"),
        ("sigma", "1,,2"),
        ("spacing", ""),
        ("frames", " "),
        ("mode", "quick"),
        ("range", "p1,99"),
        ("range", "1,2,3"),
        ("nodata", "missing"),
        ("crop", "5"),
        ("crop", "1:2:3"),
        ("track", "1"),
    ];
    for (name, text) in bad {
        let mut options = Options::new();
        let error = options.set(name, text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidOption);
        assert_eq!(error.message().remedies().next(), Some(&Remedy::option(name)), "{error}");
        assert_eq!(options, Options::new());
    }
    assert!(Options::new().set("n_segment", "5").unwrap_err().to_string().contains("no option `n_segment`"));
}

#[test]
fn values_read_back_what_they_display() {
    for text in ["auto", "minmax", "none", "-1,2.5", "p0.1,p99.9"] {
        assert_eq!(text.parse::<IntensityRange>().unwrap().to_string(), text);
    }
    for text in ["none", "-2", "theta"] {
        assert_eq!(text.parse::<AxisChoice>().unwrap().to_string(), text);
    }
    assert_eq!("1:,:-3".parse::<Crop>().unwrap().to_string(), "1:,:-3");
}

#[test]
fn sizes_have_units() {
    let good = [("192MiB", 192 << 20), ("1.5 gib", 3 << 29), ("8G", 8 << 30), ("2kB", 2000), ("7", 7), ("7B", 7)];
    for (text, bytes) in good {
        assert_eq!(memory::parse_size(text).unwrap(), bytes, "{text}");
    }
    for text in ["", "MiB", "0", "-1GiB", "8 gigs", "8iB", "nan", "inf", "1é", "1ké"] {
        assert!(memory::parse_size(text).is_err(), "{text}");
    }
}

#[test]
fn errors_name_their_remedies_as_values() {
    let mut image = Array2::<f32>::zeros((8, 9));
    image[[2, 3]] = f32::NAN;
    let error = slic(&image, &Options::new()).unwrap_err().in_context("--mask.npy");
    assert_eq!(error.first_not_finite(), Some(&[2, 3][..]));
    assert!(error.message().remedies().eq(&[Remedy::option("mask"), Remedy::set("nodata", "nan")]));
    let worded = error.message().worded(|remedy| format!("<{}>", remedy.name()));
    assert!(worded.starts_with("--mask.npy: the image") && worded.ends_with("(<mask>) or a nodata value (<nodata>)"));
}

#[test]
fn a_message_passes_through_an_io_error() {
    let sent = message!("it is there; ", Remedy::set("overwrite", true), " replaces it");
    assert_eq!(Message::of_io(&io::Error::other(sent.clone())), sent);
    assert_eq!(Message::of_io(&io::Error::other("plain")), message!("pl", "", "ain"));
}
