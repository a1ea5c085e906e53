#!/usr/bin/env bash
# Usage: test-programs.sh DIRECTORY. Submits one key twice with the programs there, and expects one applied document.
set -euo pipefail
PATH=$(cd "$1" && pwd):$PATH
cd "$(mktemp -d)"

STOWLINE_TOKEN=$(stowline-server enroll WH0007)
export STOWLINE_TOKEN STOWLINE_STORE=store STOWLINE_CONFIG=config.json
stowline-server serve --listen 127.0.0.1:18480 &
receiver=$!
trap 'kill "$receiver"' EXIT

echo '{"terminalId": "WH0007", "backend": {"url": "http://127.0.0.1:18480"}}' >config.json
for _ in 1 2; do
    echo '{}' | stowline submit --kind note --key form-1
done
stowline sync
test "$(stowline-server feed | wc -l)" -eq 1
