//! Generates the gRPC code with protox, so that nobody needs protoc.

use std::path::PathBuf;

const PROTO: &str = "fedsa/v1/fedsa.proto";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={PROTO}");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).open_file(PROTO)?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("descriptor.bin"), compiler.encode_file_descriptor_set())?;
    let generator = tonic_prost_build::configure().bytes(".").btree_map(".").build_transport(false);
    // A Hello holds a token, which must never reach a log.
    Ok(generator.skip_debug([".fedsa.v1.Hello"]).compile_fds(compiler.file_descriptor_set())?)
}
