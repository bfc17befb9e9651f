#!/usr/bin/env bash
# One camera buffer, registered once and read in place by two graphs, with curl and jq alone.
set -euo pipefail
source "$(dirname "$0")/rest.sh"

context=$(create contexts '{}')
brightest=$(reducer "$context" ReduceMax)
darkest=$(reducer "$context" ReduceMin)

frame=$(create buffers '{"size": 4, "kind": "ion", "name": "camera"}')
printf '\x10\x40\x20\x30' | curl --silent --upload-file - "$device/buffers/$frame/data" >/dev/null

tensor='{"context": "'$context'", "buffer": "'$frame'", "dtype": "uint8", "shape": [4]}'
image=$(create registrations "$tensor")
run "$brightest" '{"registration": "'"$image"'"}'
run "$darkest" '{"registration": "'"$image"'"}'

echo "Registering it again:"
call POST /registrations "$tensor" | jq --raw-output '"\(.rule) (\(.code.value)): \(.detail)"'
call DELETE "" >/dev/null
