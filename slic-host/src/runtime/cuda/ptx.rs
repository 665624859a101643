//! Cuts one kernel out of the PTX. The driver compiles all of a module, and a job needs few of the kernels.

use std::sync::LazyLock;

use slic_kernels::{ENTRIES, Entry, layouts};

use super::ptx_parts::{Part, join, parts};

const SM_70: &str = include_str!(concat!(env!("OUT_DIR"), "/sm_70.ptx"));
/// It lacks the kernels whose text is that of [`SM_70`].
const SM_80: &str = include_str!(concat!(env!("OUT_DIR"), "/sm_80.ptx"));

fn entries() -> impl Iterator<Item = &'static Entry> {
    ENTRIES.iter().chain(layouts::ENTRIES)
}

/// The PTX with no entry point but this one.
pub(super) fn of_kernel(kernel: &str, oldest: bool) -> String {
    static OLDEST: LazyLock<Vec<Part<'_>>> = LazyLock::new(|| parts(SM_70));
    static NEWER: LazyLock<Vec<Part<'_>>> = LazyLock::new(|| parts(SM_80));
    let module: &[Part<'_>] = if oldest { &OLDEST } else { &NEWER };
    let is_kernel = |part: &&Part<'_>| part.entry.strip_prefix(kernel).is_some_and(|rest| rest.starts_with('('));
    let found = module.iter().find(is_kernel).or_else(|| OLDEST.iter().find(is_kernel));
    let mut entry = found.map_or("", |part| part.entry).to_owned();
    if let Some(most) = entries().find(|entry| entry.name == kernel).and_then(|entry| entry.registers) {
        entry = entry.replacen("\n{\n", &format!("\n.maxnreg {most}\n{{\n"), 1);
    }
    let shared = module.iter().map(|part| Part { entry: "", ..*part });
    join(shared.chain([Part { entry: &entry, shared: "" }]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_kernel_is_held_twice() {
        let oldest = parts(SM_70);
        assert_eq!(oldest.len(), 1 + entries().count());
        assert!(parts(SM_80)[1..].iter().all(|newer| oldest.iter().all(|part| part.entry != newer.entry)));
    }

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
