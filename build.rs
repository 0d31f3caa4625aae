//! The examples are built into the binary, so a change to them must rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=examples");
}
