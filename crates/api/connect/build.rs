//! Generates the Spark Connect messages and service from Apache's definitions, and Delta Lake's
//! extensions from that project's, with no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(
        [
            "spark/connect/base.proto",
            "delta/connect/commands.proto",
            "delta/connect/relations.proto",
        ],
        ["proto"],
    )?;
    let generator = tonic_prost_build::configure().build_client(false).bytes(".");
    Ok(generator.disable_comments(["."]).compile_fds(files)?)
}
