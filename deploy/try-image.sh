#!/usr/bin/env bash
# Builds the image, and tries it as its own user, confined as under Compose. Needs curl.
# Usage: [ENGINE=podman] try-image.sh [OPTIONS OF THE BUILD, such as --build-arg BASE_IMAGE=NAME]
set -euo pipefail
cd "$(dirname "$0")/.."
: "${ENGINE:=$(command -v docker || echo podman)}"
samples=$PWD/tests/cases/data
confined=(--init --read-only --tmpfs /tmp --cap-drop ALL --security-opt no-new-privileges)

run() {
    "$ENGINE" run --rm --network none "${confined[@]}" --volume "$samples:/samples:ro" "$@"
}

# Usage: expect WHAT TEXT COMMAND...
expect() {
    local output
    output=$("${@:3}" | tr -d '\0')
    [[ $output == *"$2"* ]] || { echo "FAILED: $1" >&2 && exit 1; }
    echo "ok: $1"
}

"$ENGINE" build --file deploy/Dockerfile --tag sleepbounds "$@" .

expect "its own user" "uid=10001(sleepbounds)" run --entrypoint id sleepbounds
expect "the demo" "eligible" run sleepbounds demo
expect "an EDF+ annotation file" "PLMI" run sleepbounds analyze /samples/edf-plms.edf
expect "a PDF" "%%EOF" run sleepbounds analyze /samples/central-on-pap.json --format pdf

server=$("$ENGINE" run --detach "${confined[@]}" --volume /data --publish 127.0.0.1::8000 sleepbounds)
trap '"$ENGINE" rm --force --volumes "$server" >/dev/null' EXIT
url=http://$("$ENGINE" port "$server" 8000/tcp)
call=(curl --silent --fail --max-time 60 --noproxy '*')
expect "serve" '"database"' "${call[@]}" --retry 60 --retry-max-time 60 --retry-delay 1 --retry-all-errors "$url/readyz"
call+=(--header "Authorization: Bearer $("$ENGINE" exec "$server" sleepbounds token create trial)")
expect "a post" DiagnosticReport "${call[@]}" --header "Content-Type: application/fhir+json" \
    --data-binary "@$samples/central-on-pap.json" "$url/fhir/\$analyze"
expect "its audit record" "all holds" "$ENGINE" exec "$server" sleepbounds audit verify
"$ENGINE" stop --time 45 "$server" >/dev/null
expect "a clean stop" "status 0" "$ENGINE" inspect --format 'status {{.State.ExitCode}}' "$server"
