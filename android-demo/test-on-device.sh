#!/usr/bin/env bash
# Runs the instrumentation tests on the connected emulator, against a fresh receiver from `cargo xtask package`.
# For a handheld, give this machine's address on the handheld's Wi-Fi. The tests erase the demo's documents.
set -euo pipefail
cd "$(dirname "$0")"

listen=${1:-127.0.0.1}:18080
# An emulator reaches its host's loopback interface at 10.0.2.2.
url=http://${1:-10.0.2.2}:18080
server=../dist/bin/stowline-server
directory=$(mktemp -d)
database=$directory/receiver.db

for table in items lesson-packs; do
    "$server" import --database "$database" "$table" "sample/$table.csv"
done
token=$("$server" enroll --database "$database" WH0007)
for catalog in items rosters; do
    "$server" grant-catalog --database "$database" WH0007 "$catalog"
done
"$server" serve --database "$database" --listen "$listen" &
receiver=$!
trap 'kill "$receiver"; rm -rf "$directory"' EXIT

argument=-Pandroid.testInstrumentationRunnerArguments
./gradlew connectedDebugAndroidTest "$argument.server=$url" "$argument.token=$token"
