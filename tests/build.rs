//! Tells the tests what this machine lacks, so that one which cannot run shows as ignored.

use std::{env, process::Command};

fn main() {
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    println!("cargo::rerun-if-env-changed=TENZRO_VECTORS");
    println!("cargo::rerun-if-env-changed=USER");
    println!("cargo::rustc-check-cfg=cfg(has_vectors, has_namespaces)");
    if let Ok(directory) = env::var("ROCKSDB_LIB_DIR") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{directory}");
    }
    if env::var_os("TENZRO_VECTORS").is_some() {
        println!("cargo::rustc-cfg=has_vectors");
    }
    let unshared = Command::new("unshare").args(["--net", "true"]).output();
    if unshared.is_ok_and(|output| output.status.success()) {
        println!("cargo::rustc-cfg=has_namespaces");
    }
}
