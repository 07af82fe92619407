#!/usr/bin/env bash
# Runs the cluster of compose.yaml without containers, on loopback, until Ctrl-C or SIGTERM.
# Usage: [PORT=8000] [POSTGRES_PORT=54320] [REDIS_PORT=63790] [WORKERS=2] local-cluster.sh [FOLDER]
# MLLP_PORT=2575 adds `listen`. WATCH_DIR=drop adds `watch`, with the words of WATCH_OPTIONS.
# Needs sleepbounds, PostgreSQL's server programs and redis-server. All state stays in FOLDER.
set -euo pipefail
folder=${1:-sleepbounds-cluster}
: "${PORT:=8000}" "${POSTGRES_PORT:=54320}" "${REDIS_PORT:=63790}" "${WORKERS:=2}"

fail() {
    echo "local-cluster: $1" >&2
    exit 1
}

for programs in /usr/lib/postgresql/*/bin; do # Debian keeps these off the PATH
    PATH=$PATH:$programs
done
for program in sleepbounds initdb postgres psql redis-server; do
    command -v "$program" >/dev/null || fail "$program is not on the PATH"
done

mkdir -p "$folder"
folder=$(cd "$folder" && pwd)
SECRETS=$folder/secrets
sleepbounds setup secrets "$SECRETS" --postgres "127.0.0.1:$POSTGRES_PORT" --redis "127.0.0.1:$REDIS_PORT"
if ! grep -q ":$POSTGRES_PORT/" "$SECRETS/database_url" || ! grep -q ":$REDIS_PORT/" "$SECRETS/broker_url"; then
    fail "$folder was made with other ports; use those, or change the URLs in $SECRETS"
fi

# PostgreSQL refuses to run as root.
as_postgres=(env)
mkdir -p "$folder/postgres"
if ((EUID == 0)); then
    chown postgres "$folder/postgres"
    as_postgres=(setpriv --reuid postgres --regid postgres --clear-groups)
    "${as_postgres[@]}" test -w "$folder/postgres" || fail "the user postgres cannot reach $folder"
fi

# Stopped in the reverse order, so that the last requests get their results.
started=()
stop() {
    trap '' INT TERM
    for ((i = ${#started[@]} - 1; i >= 0; i--)); do
        # After SIGTERM, PostgreSQL would wait for anybody's open session.
        kill -s "$( ((i)) && echo TERM || echo INT)" "${started[i]}" 2>/dev/null || true
        wait "${started[i]}" 2>/dev/null || true
    done
}
trap stop EXIT
trap 'exit 0' INT TERM

# Each gets a process group of its own, or Ctrl-C would reach the database first.
start() {
    set -m
    "$@" </dev/null &
    set +m
    started+=($!)
}

superuser() {
    PGPASSWORD=$(<"$SECRETS/postgres_password") psql -XqAt -h 127.0.0.1 -p "$POSTGRES_PORT" -U postgres "$@"
}

if [[ ! -e $folder/postgres/PG_VERSION ]]; then
    "${as_postgres[@]}" initdb -D "$folder/postgres" -U postgres -E UTF8 --no-locale --data-checksums \
        --auth scram-sha-256 --pwfile /dev/stdin <"$SECRETS/postgres_password" >/dev/null
fi
start "${as_postgres[@]}" postgres -D "$folder/postgres" -h 127.0.0.1 -p "$POSTGRES_PORT" -k '' \
    -c log_error_verbosity=terse 2>>"$folder/postgres.log"
until superuser -c '' 2>/dev/null; do
    kill -0 "${started[0]}" 2>/dev/null || fail "PostgreSQL did not start; see $folder/postgres.log"
    sleep 0.1
done
if [[ -z $(superuser -c "SELECT 1 FROM pg_database WHERE datname = 'sleepbounds'") ]]; then
    sleepbounds setup roles "$SECRETS" | superuser
fi
start redis-server "$SECRETS/redis_conf" --bind 127.0.0.1 --port "$REDIS_PORT" --dir "$folder" \
    >>"$folder/redis.log"

printf 'export SLEEPBOUNDS_%s_URL_FILE=%q\n' DATABASE "$SECRETS/database_url" BROKER "$SECRETS/broker_url" \
    >"$folder/env"
# shellcheck source=/dev/null
source "$folder/env"
SLEEPBOUNDS_DATABASE_URL_FILE=$SECRETS/owner_database_url SLEEPBOUNDS_SERVICE_ROLE=sleepbounds sleepbounds migrate
for ((n = 0; n < WORKERS; n++)); do
    start env SLEEPBOUNDS_SIGNING_KEY_FILE="$SECRETS/signing_key" sleepbounds worker
done
if [[ -n ${MLLP_PORT:-} ]]; then
    start sleepbounds listen --port "$MLLP_PORT"
fi
if [[ -n ${WATCH_DIR:-} ]]; then
    read -ra watch_options <<<"${WATCH_OPTIONS:-}"
    start sleepbounds watch "$WATCH_DIR" "${watch_options[@]}"
fi
start sleepbounds serve --port "$PORT"
echo "For other commands, such as \`sleepbounds token create NAME\`, first: source $folder/env" >&2

while true; do
    for pid in "${started[@]}"; do
        kill -0 "$pid" 2>/dev/null || fail "process $pid has stopped; the servers' logs are in $folder"
    done
    sleep 0.5
done
