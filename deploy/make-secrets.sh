#!/usr/bin/env bash
# Makes the passwords, the addresses that hold them, and the signing key. A file that exists is kept.
# Usage: make-secrets.sh [FOLDER [POSTGRESQL_HOST:PORT REDIS_HOST:PORT]]
set -euo pipefail
folder=${1:-$(dirname "$0")/secrets}
postgres=${2:-postgres:5432}
redis=${3:-redis:6379}

# Compose mounts each file as it is, for a user of the container's own. So the folder guards them.
mkdir -p "$folder"
chmod 700 "$folder"
cd "$folder"

# Usage: create FILE COMMAND...
create() {
    if [[ ! -e $1 ]]; then
        "${@:2}" >"$1.new"
        mv "$1.new" "$1"
    fi
    chmod 644 "$1"
}

for name in postgres owner service redis; do
    create "${name}_password" openssl rand -hex 24
done
create signing_key openssl genpkey -algorithm ed25519
create public-keys.pem openssl pkey -in signing_key -pubout
create owner_database_url echo "postgresql://sleepbounds_owner:$(<owner_password)@$postgres/sleepbounds"
create database_url echo "postgresql://sleepbounds:$(<service_password)@$postgres/sleepbounds"
create broker_url echo "redis://:$(<redis_password)@$redis/0"
# Redis keeps nothing on disk: the database knows every job.
create redis_conf printf 'requirepass %s\nsave ""\n' "$(<redis_password)"
