//! Cuts one kernel out of the PTX. The driver compiles all of a module, and a job needs few of the kernels.

use std::sync::LazyLock;

use slic_kernels::{ENTRIES, Entry, layouts};

const SM_70: &str = include_str!(concat!(env!("OUT_DIR"), "/sm_70.ptx"));
const SM_80: &str = include_str!(concat!(env!("OUT_DIR"), "/sm_80.ptx"));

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

fn entries() -> impl Iterator<Item = &'static Entry> {
    ENTRIES.iter().chain(layouts::ENTRIES)
}

/// The PTX with no entry point but this one.
pub(super) fn of_kernel(kernel: &str, oldest: bool) -> String {
    static PARTS: [LazyLock<Parts>; 2] = [LazyLock::new(|| parts(SM_80)), LazyLock::new(|| parts(SM_70))];
    let registers = entries().find(|entry| entry.name == kernel).and_then(|entry| entry.registers);
    let mut kept = String::new();
    for &(entry, shared) in PARTS[usize::from(oldest)].iter() {
        if entry.strip_prefix(kernel).is_some_and(|rest| rest.starts_with('(')) {
            kept += ENTRY;
            kept += &match registers {
                Some(most) => entry.replacen("\n{\n", &format!("\n.maxnreg {most}\n{{\n"), 1),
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
        for (entry, oldest) in entries().flat_map(|entry| [(entry, false), (entry, true)]) {
            let kernel = entry.name;
            let ptx = of_kernel(kernel, oldest);
            assert_eq!(ptx.matches(".entry ").count(), 1, "{kernel}");
            assert!(ptx.contains(&format!(".entry {kernel}(")), "{kernel}");
            assert_eq!(ptx.contains(".maxnreg"), entry.registers.is_some(), "{kernel}");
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
