fn main() {
    // The catalogue is embedded, and a new file in it must trigger a rebuild too.
    println!("cargo::rerun-if-changed=probes");
    println!("cargo::rerun-if-changed=scenarios");
}
