//! Compiles `proto/` with protox, so that building needs no `protoc`.

use std::path::PathBuf;

/// The messages that `--json` prints, and the fields that it merges into their message.
const PRINTED: &[&str] = &[
    "Attributes",
    "Config",
    "ConfigKey",
    "Gray",
    "ImportResponse",
    "Instance",
    "NamespaceSummary",
    "QueryResponse",
    "RoleSummary",
    "ServiceDetail",
    "ServiceKey",
    "ServiceSummary",
    "UserSummary",
    "Version",
];
const FLATTENED: &[&str] = &[
    "Config.key",
    "Config.version",
    "ServiceDetail.service",
    "ServiceSummary.service",
    "Version.attributes",
];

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
    let printable = PRINTED.iter().fold(tonic_prost_build::configure(), |builder, message| {
        builder.type_attribute(format!(".nacre.v1.{message}"), "#[derive(serde::Serialize)]")
    });
    FLATTENED
        .iter()
        .fold(printable, |builder, field| builder.field_attribute(field, "#[serde(flatten)]"))
        .type_attribute("Gray.rule", r#"#[serde(rename_all = "lowercase")]"#)
        .type_attribute("Item.body", "#[allow(clippy::large_enum_variant)]")
        .btree_map(".nacre.v1")
        .build_transport(false)
        .bytes(".")
        .compile_fds(typed.file_descriptor_set())?;

    tonic_prost_build::configure()
        .build_transport(false)
        .bytes(".")
        .compile_fds(protox::compile(["peer.proto"], ["proto"])?)?;
    Ok(())
}
