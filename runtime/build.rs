//! Refuses a target that is not Unix with one error, in place of hundreds from the compiler.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_UNIX").is_none() {
        println!("cargo::error=selio's runtime needs Unix; on Windows, only `selectors` works");
    }
}
