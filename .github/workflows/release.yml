name: Release

# A tag creates a draft release. A manual run only builds the packages.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  native:
    name: Build for ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x86-64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: macos-x86-64, runner: macos-15-intel }
          - { platform: macos-arm64, runner: macos-15 }
          - { platform: windows-x86-64, runner: windows-2025 }
    steps:
      - uses: actions/checkout@v5
      - run: rustup default 1.100
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "v$(cargo pkgid --package stowline | sed 's/.*@//')" = "$GITHUB_REF_NAME"
      - run: cargo xtask package --native-only
      - name: Upload a document with both programs
        run: .github/test-programs.sh dist/bin
      # An artifact keeps no executable bits, and a tar archive does.
      - run: tar -czf stowline-programs-${{ matrix.platform }}.tar.gz -C dist/bin .
      - uses: actions/upload-artifact@v4
        with:
          name: release-${{ matrix.platform }}
          path: stowline-programs-*.tar.gz
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: native-${{ matrix.platform }}
          path: dist/native
          if-no-files-found: error

  libraries:
    name: Build the Maven repository and the crates
    needs: native
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      # `cargo xtask upgrades` builds the previous release from the history.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: ./.github/actions/install-toolchains
      - run: cargo xtask upgrades
      - uses: actions/download-artifact@v4
        with:
          pattern: native-*
          merge-multiple: true
          path: ${{ runner.temp }}/native
      # The runner has an NDK, and sets ANDROID_NDK_HOME.
      - run: cargo xtask package --native-libraries "$RUNNER_TEMP/native"
      - name: Check that there is an AAR
        run: ls dist/maven/dev/stowline/stowline-android/*/*.aar
      - run: tar -czf dist/stowline-maven.tar.gz -C dist maven && mv dist/crates/* dist
      - uses: actions/upload-artifact@v4
        with:
          name: release-libraries
          path: |
            dist/stowline-maven.tar.gz
            dist/*.crate

  draft:
    name: Create a draft release
    if: github.ref_type == 'tag'
    needs: libraries
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: release-*
          merge-multiple: true
      - run: sha256sum stowline-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" ./* --draft --title "$GITHUB_REF_NAME" --notes "See CHANGELOG.md."
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
