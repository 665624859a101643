//! Cuts one kernel out of the PTX. The driver compiles all of a module, and a job needs few of the kernels.

use std::sync::LazyLock;

const SM_70: &str = include_str!(concat!(env!("OUT_DIR"), "/sm_70.ptx"));
const SM_80: &str = include_str!(concat!(env!("OUT_DIR"), "/sm_80.ptx"));

/// Limits on registers, which Rust cannot state. They let more warps run at once, which makes these a tenth faster.
const REGISTERS: &[(&str, u32)] = &[
    ("assign_fast_1", 64),
    ("assign_fast_3", 80),
    ("pruned_fast_1", 72),
    ("pruned_fast_1_flat", 72),
    ("pruned_fast_2", 80),
    ("pruned_fast_2_flat", 80),
    ("pruned_fast_3", 96),
    ("pruned_fast_3_flat", 96),
    ("pruned_fast_4", 128),
    ("pruned_fast_4_flat", 128),
    ("pruned_exact64_1", 128),
    ("pruned_exact64_1_flat", 128),
];

const ENTRY: &str = "\n.visible .entry ";
/// Only the brace that ends a body stands at the start of a line.
const END: &str = "\n}\n";

/// Each entry point, with the shared functions and tables that follow it. The header comes first, after an empty entry.
type Parts = Vec<(&'static str, &'static str)>;

fn parts(ptx: &'static str) -> Parts {
    let mut parts = ptx.split(ENTRY);
    let header = parts.next().map(|header| ("", header));
    header.into_iter().chain(parts.filter_map(|part| part.split_once(END))).collect()
}

/// The PTX with no entry point but this one.
pub(super) fn of_kernel(kernel: &str, oldest: bool) -> String {
    static PARTS: [LazyLock<Parts>; 2] = [LazyLock::new(|| parts(SM_80)), LazyLock::new(|| parts(SM_70))];
    let mut kept = String::new();
    for &(entry, shared) in PARTS[usize::from(oldest)].iter() {
        if entry.strip_prefix(kernel).is_some_and(|rest| rest.starts_with('(')) {
            kept += ENTRY;
            kept += &match REGISTERS.iter().find(|&&(name, _)| name == kernel) {
                Some((_, most)) => entry.replacen("\n{\n", &format!("\n.maxnreg {most}\n{{\n"), 1),
                None => entry.to_owned(),
            };
            kept += END;
        }
        kept += shared;
        kept.push('\n');
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs ptxas"]
    fn every_kernel_assembles_when_it_is_cut_out() {
        let stem = std::env::temp_dir().join(format!("slic-kernel-{}", std::process::id()));
        let (source, object) = (stem.with_extension("ptx"), stem.with_extension("cubin"));
        for (&kernel, oldest) in slic_kernels::ENTRY_NAMES.iter().flat_map(|name| [(name, false), (name, true)]) {
            let ptx = of_kernel(kernel, oldest);
            assert_eq!(ptx.matches(".entry ").count(), 1, "{kernel}");
            assert!(ptx.contains(&format!(".entry {kernel}(")), "{kernel}");
            assert_eq!(ptx.contains(".maxnreg"), REGISTERS.iter().any(|&(name, _)| name == kernel), "{kernel}");
            std::fs::write(&source, ptx).unwrap();
            let mut ptxas = std::process::Command::new("ptxas");
            assert!(
                ptxas.args(["-arch=sm_90", "-O0", "-o"]).args([&object, &source]).status().unwrap().success(),
                "{kernel}"
            );
        }
        std::fs::remove_file(source).and(std::fs::remove_file(object)).unwrap();
    }
}
