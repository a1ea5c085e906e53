name: Install the toolchains
description: Installs the JDK, Maven, Rust and cargo-ndk that `cargo xtask package` needs

runs:
  using: composite
  steps:
    - uses: actions/setup-java@v5
      with:
        distribution: temurin
        java-version: 25
        cache: maven
    - uses: stCarolas/setup-maven@v5
      with:
        maven-version: 3.10.3
    - run: rustup default 1.100
      shell: bash
    - uses: Swatinem/rust-cache@v2
    - run: cargo install cargo-ndk --locked
      shell: bash
