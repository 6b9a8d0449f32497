fn main() {
    // The migrations are embedded, so an edit must rebuild the crate.
    println!("cargo:rerun-if-changed=migrations");
}
