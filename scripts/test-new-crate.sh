#!/usr/bin/env bash
# Runs the README's lines for Rust in new crates outside the checkout: by a git URL, and from the packaged crates.
# Usage: test-new-crate.sh, from the top of the checkout.
set -euo pipefail
checkout=$PWD
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# Prints the README's first block in a language that has a text.
block() {
    awk -v fence="\`\`\`$1" -v wanted="$2" '
        $0 == fence { inside = 1; text = ""; next }
        inside && /^```/ { inside = 0; if (index(text, wanted)) { printf "%s", text; exit } }
        inside { text = text $0 "\n" }' "$checkout/README.md"
}

# Makes a crate of this name, and runs these lines in it.
try_in_new_crate() {
    cargo new -q --vcs none "$folder/$1"
    block rust 'fn main' >"$folder/$1/src/main.rs"
    (cd "$folder/$1" && env -u CUDA_LIBRARY_PATH CARGO_TARGET_DIR="$folder/target" bash -euc "$2") | tee "$folder/printed"
    grep -Eq '^[0-9]+ superpixels on ' "$folder/printed"
}

lines=$(block sh 'cargo add')
by_git='--git "$SLIC_URL"'
[[ $lines == *"$by_git --features cuda"* ]]

# The repository has the files as they are now, committed or not.
git init -q "$folder/slic"
git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$folder/slic"
git -C "$folder/slic" add .
git -C "$folder/slic" -c user.name=test -c user.email=test@example.org commit -q -m "The checkout"
SLIC_URL=file://$folder/slic try_in_new_crate by-git "$lines"

# The packages stand in for those of a registry.
cargo package -q --locked -p slic-kernels -p slic-host --allow-dirty --no-verify --target-dir "$folder/packed"
mkdir "$folder/.cargo"
echo '[patch.crates-io]' >"$folder/.cargo/config.toml"
for crate in slic-kernels slic-host; do
    mkdir "$folder/$crate"
    tar -xzf "$folder/packed/package/$crate"-*.crate --strip-components 1 -C "$folder/$crate"
    echo "$crate.path = '$folder/$crate'" >>"$folder/.cargo/config.toml"
done
try_in_new_crate from-packages "${lines/"$by_git"/--path "$folder/slic-host"}"
