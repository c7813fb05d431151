//! Compiles `proto/` with protox, so that building needs no `protoc`.

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    tonic_prost_build::configure()
        .build_client(false)
        .build_server(false)
        .bytes(".")
        .compile_fds(protox::compile(["nacos.proto"], ["proto"])?)?;

    let mut typed = protox::Compiler::new(["proto"])?;
    typed.include_source_info(true).open_file("nacre.proto")?;
    let for_reflection = PathBuf::from(std::env::var("OUT_DIR")?).join("nacre.v1.descriptors");
    std::fs::write(for_reflection, typed.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .build_transport(false)
        .bytes(".")
        .compile_fds(typed.file_descriptor_set())?;

    tonic_prost_build::configure()
        .build_transport(false)
        .bytes(".")
        .compile_fds(protox::compile(["peer.proto"], ["proto"])?)?;
    Ok(())
}
