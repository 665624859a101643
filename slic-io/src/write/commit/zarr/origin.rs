//! Whether this crate wrote an array.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::write::commit::member::{Origin, RESULT_MARK, SAVED_MARK, Signs};
use crate::write::zarr_node::{Node, Version, list};

impl Node {
    pub(super) fn has_result_mark(&self) -> bool {
        self.attributes.get(RESULT_MARK).is_some()
    }

    /// The origin of the array in `folder`, which is this node.
    pub(super) fn origin(&self, folder: &Path) -> Origin {
        let (file, has_our_codec, sample_type) = match self.version {
            Version::V2 => {
                let compressor = &self.metadata["compressor"];
                (".zarray", compressor["id"] == "zstd" && compressor["level"] == 1, &self.metadata["dtype"])
            }
            Version::V3 => {
                let is_ours = |zstd: &Value| zstd["name"] == "zstd" && zstd["configuration"]["level"] == 1;
                let has_our_codec = matches!(list(&self.metadata["codecs"]), [_, zstd] if is_ours(zstd));
                ("zarr.json", has_our_codec, &self.metadata["data_type"])
            }
        };
        // Other writers order the keys in another way, and end without a newline.
        let text = fs::read_to_string(folder.join(file)).unwrap_or_default();
        let has_our_layout = serde_json::from_str::<Value>(&text).is_ok_and(|json| format!("{json:#}\n") == text);
        let types = ["uint32", "int32", "<u4", "<i4", ">u4", ">i4"];
        let signs = Signs {
            has_our_codec,
            has_result_mark: self.has_result_mark(),
            has_saved_mark: self.attributes.get(SAVED_MARK).is_some(),
            has_our_metadata: has_our_layout,
            looks_like_labels: types.iter().any(|name| sample_type == name),
        };
        signs.origin()
    }
}
