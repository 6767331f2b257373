//! The build script of a crate whose tests use the forge. They have to find a prebuilt RocksDB again when they run.

fn main() {
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    if let Ok(directory) = std::env::var("ROCKSDB_LIB_DIR") {
        println!("cargo::rustc-link-arg-tests=-Wl,-rpath,{directory}");
    }
}
