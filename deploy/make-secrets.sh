#!/usr/bin/env bash
# Runs `sleepbounds setup secrets` for Compose: in the image, if this machine has no sleepbounds that can.
# Usage: make-secrets.sh [FOLDER [POSTGRESQL_HOST:PORT REDIS_HOST:PORT]]
set -euo pipefail
here=$(dirname "$0")
folder=${1:-$here/secrets}
servers=(--postgres "${2:-postgres:5432}" --redis "${3:-redis:6379}")

if sleepbounds setup --help >/dev/null 2>&1; then
    exec sleepbounds setup secrets "$folder" "${servers[@]}"
fi
mkdir -p "$folder"
SECRETS_DIR=$(cd "$folder" && pwd)
export SECRETS_DIR
cd "$here"
exec docker compose run --rm --build --user "$(id -u):$(id -g)" secrets "${servers[@]}"
