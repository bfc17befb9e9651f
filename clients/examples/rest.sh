# What the shell examples share. They need a server, at $HTPSIM_URL or the default address.

server=${HTPSIM_URL:-http://127.0.0.1:8750}
# curl would send even a call to this machine through the proxy that $http_proxy names.
export no_proxy="localhost,127.0.0.1,127.0.0.0/8,::1,0.0.0.0,${no_proxy:-${NO_PROXY:-}}"

# call METHOD PATH [JSON]: the reply, refusals included. It calls as $process, from the caller's line.
call() {
    curl --silent --show-error --request "$1" "$device$2" \
        --header "X-Htpsim-Process: ${process:-}" \
        --header "X-Htpsim-Site: ${0##*/}:${BASH_LINENO[-2]}" \
        ${3:+--header "Content-Type: application/json" --data "$3"}
}

# create COLLECTION JSON: the new object's id. A refusal ends the script.
create() {
    call POST "/$1" "$2" | jq --raw-output 'if .status then .detail | halt_error else .id end'
}

# remove COLLECTION ID...
remove() {
    for id in "${@:2}"; do
        call DELETE "/$1/$id" | jq 'if .status then .detail | halt_error else empty end'
    done
}

# reducer CONTEXT OP: a graph from "image", four bytes, to "result", their largest or smallest.
reducer() {
    create graphs '{"context": "'"$1"'",
        "inputs": [{"name": "image", "dtype": "uint8", "shape": [4]}],
        "outputs": [{"name": "result", "dtype": "uint8", "shape": [1]}],
        "nodes": [{"op": "'"$2"'", "inputs": ["image"], "outputs": ["result"]}]}'
}

# run GRAPH BINDING: one line with the result, the bytes copied and the findings.
run() {
    call POST "/graphs/$1/execute" '{"inputs": {"image": '"$2"'}, "return_data": true}' |
        jq --compact-output '{result: .outputs.result.data, copied_bytes, findings: [.findings[].rule]}'
}

device=$(curl --silent --show-error --request POST "$server/v1/devices" | jq --raw-output .url)
