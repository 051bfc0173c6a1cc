//! Generates the Spark Connect messages and service from Apache's definitions, with no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(["spark/connect/base.proto"], ["proto"])?;
    let generator = tonic_prost_build::configure().build_client(false).bytes(".");
    Ok(generator.disable_comments(["."]).compile_fds(files)?)
}
