#!/usr/bin/env bash
# A camera process shares a frame. The app passes it to a kernel and to two graphs: first with
# hidden copies, and then with none. It needs curl and jq alone.
set -euo pipefail
source "$(dirname "$0")/rest.sh"

process=camera
captured=$(create buffers '{"size": 4, "kind": "ion", "name": "frame"}')
printf '\x10\x40\x20\x30' | curl --silent --upload-file - "$device/buffers/$captured/data" >/dev/null
frame=$(create "buffers/$captured/share" '{"process": "app"}')
remove buffers "$captured" # The app's handle keeps the memory.

process=app
kernel=$(create kernels '{"kernel": "add"}')
context=$(create contexts '{}')
brightest=$(reducer "$context" ReduceMax)
darkest=$(reducer "$context" ReduceMin)
doubled=$(create buffers '{"size": 4}')
pixels='"dtype": "uint8", "shape": [4]'
x='{"buffer": "'$frame'", '$pixels'}'

pipeline() { # The graphs' binding is the argument.
    call POST "/kernels/$kernel/invoke" \
        '{"inputs": ['"$x, $x"'], "outputs": [{"buffer": "'"$doubled"'", '"$pixels"'}]}' |
        jq --compact-output '{copied_bytes, reason: .arguments[0].reason}'
    run "$brightest" "$1"
    run "$darkest" "$1"
}

echo "As it arrives, the frame is copied by every call:"
pipeline "$x"

echo "Registered with FastRPC and with QNN, it is not:"
call PUT "/buffers/$frame/fastrpc" '{}' >/dev/null
image=$(create registrations '{"context": "'"$context"'", "buffer": "'"$frame"'", '"$pixels"'}')
pipeline '{"registration": "'"$image"'"}'

remove contexts "$context"
remove kernels "$kernel"
remove buffers "$frame/fastrpc" "$frame" "$doubled"
leaks=$(call DELETE "" | jq '.findings | length')
echo "leaks: $leaks"
[ "$leaks" = 0 ]
