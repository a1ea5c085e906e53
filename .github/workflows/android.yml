name: Android

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  package:
    name: Build the AAR
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/install-toolchains
      # The runner has an NDK, and sets ANDROID_NDK_HOME.
      - run: cargo xtask package
      - name: Check that there is an AAR
        run: ls dist/maven/dev/stowline/stowline-android/*/*.aar
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  emulator:
    name: Test on API ${{ matrix.api-level }}
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # Each side of API 28, where the job gets its network constraint; and 16 KB pages.
        include:
          - { api-level: 26, target: default }
          - { api-level: 35, target: google_apis_ps16k }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Restore the executable bits
        run: chmod +x dist/bin/*
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 25
      - uses: gradle/actions/setup-gradle@v5
      - name: Build, lint and unit-test the demo
        working-directory: android-demo
        run: ./gradlew assembleRelease assembleDebug assembleDebugAndroidTest lintDebug testDebugUnitTest
      - name: Let the emulator use KVM
        run: sudo chmod 666 /dev/kvm
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: ${{ matrix.api-level }}
          target: ${{ matrix.target }}
          arch: x86_64
          script: android-demo/test-on-device.sh
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: demo-api-${{ matrix.api-level }}
          path: |
            android-demo/app/build/outputs/apk
            android-demo/app/build/reports
