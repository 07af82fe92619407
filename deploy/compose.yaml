# Run ./make-secrets.sh once, and then: docker compose up --build --wait
name: sleepbounds

x-confined: &confined
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &rotated
    driver: ${LOG_DRIVER:-local}

x-sleepbounds: &sleepbounds
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile, target: service, args: [BASE_IMAGE]}

x-tool: &tool
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile, target: tools, args: [BASE_IMAGE]}
  profiles: [tools]
  working_dir: /tmp  # they run as the operator, who may not enter /data
  volumes: ["./backups:/backups"]
  depends_on:
    postgres: {condition: service_healthy}

x-on-secrets: &on-secrets
  <<: *sleepbounds
  profiles: [tools]
  working_dir: /tmp
  volumes: ["${SECRETS_DIR:-./secrets}:/secrets"]

x-as-service: &as-service
  SLEEPBOUNDS_DATABASE_URL_FILE: /run/secrets/database_url
  SLEEPBOUNDS_BROKER_URL_FILE: /run/secrets/broker_url

x-as-owner: &as-owner
  SLEEPBOUNDS_DATABASE_URL_FILE: /run/secrets/owner_database_url
  SLEEPBOUNDS_SERVICE_ROLE: sleepbounds

x-after-migration: &after-migration
  migrate: {condition: service_completed_successfully}
  redis: {condition: service_healthy}

x-door: &door
  <<: *sleepbounds
  environment: *as-service
  env_file: [{path: site.env, required: false}]
  secrets: [database_url, broker_url]
  depends_on: *after-migration
  stop_grace_period: 45s
  restart: unless-stopped

services:
  postgres:
    image: postgres:15-bookworm
    # A verbose error would write a row's values into the log.
    command: [postgres, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256 --data-checksums
    secrets: [postgres_password]
    volumes:
      - database:/var/lib/postgresql/data
      - type: bind
        source: ./secrets/roles.sql
        target: /docker-entrypoint-initdb.d/roles.sql
        read_only: true
        bind: {create_host_path: false}
    healthcheck:
      # Over TCP, which the server does not offer until roles.sql has run.
      test: [CMD, pg_isready, --quiet, --host, 127.0.0.1]
      interval: 5s
      start_period: 60s
    stop_grace_period: 60s
    restart: unless-stopped
    logging: *rotated

  redis:
    <<: *confined
    image: redis:7.2-bookworm
    user: redis
    command: [redis-server, /run/secrets/redis_conf]
    secrets: [redis_conf]
    healthcheck:
      # Asking for the password is answer enough.
      test: [CMD-SHELL, "redis-cli ping 2>&1 | grep -q NOAUTH"]
      interval: 5s
    restart: unless-stopped

  migrate:
    <<: *sleepbounds
    command: [migrate]
    environment: *as-owner
    secrets: [owner_database_url]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *sleepbounds
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    environment: *as-service
    env_file: [{path: site.env, required: false}]
    secrets: [database_url, broker_url]
    # There is no TLS here, so only a proxy on this machine may reach it.
    ports: ["127.0.0.1:8000:8000"]
    depends_on: *after-migration
    healthcheck:
      # Through the shell, since Podman splits the words of a CMD again.
      test:
        - CMD-SHELL
        - no_proxy=127.0.0.1 python -c 'import urllib.request as r; r.urlopen("http://127.0.0.1:8000/readyz")'
      interval: 10s
      timeout: 15s
      start_period: 30s
    stop_grace_period: 45s
    restart: unless-stopped

  worker:
    <<: *sleepbounds
    command: [worker]
    environment:
      <<: *as-service
      SLEEPBOUNDS_SIGNING_KEY_FILE: /run/secrets/signing_key
    env_file: [{path: site.env, required: false}]
    secrets: [database_url, broker_url, signing_key, public-keys.pem]
    depends_on: *after-migration
    deploy: {replicas: 2}
    healthcheck:
      test: [CMD, sleepbounds, worker, --check]
      interval: 30s
      timeout: 15s
      start_period: 30s
    stop_grace_period: 45s
    restart: unless-stopped

  # The other doors run only when asked for: docker compose --profile listen --profile watch up --build --wait
  listen:
    <<: *door
    profiles: [listen]
    # It does not start until site.env says who may send.
    command: [listen, --host, 0.0.0.0, --port, "2575"]
    ports: ["${MLLP_ADDRESS:-127.0.0.1}:2575:2575"]

  watch:
    <<: *door
    profiles: [watch]
    command: [watch, /drop]
    volumes:
      - {type: bind, source: "${WATCH_DIR:-./drop}", target: /drop, bind: {create_host_path: false}}

  # These two never run by themselves: docker compose run --rm --user "$(id -u)" backup /backups/NAME
  backup:
    <<: *tool
    entrypoint: [sleepbounds, backup]
    environment:
      SLEEPBOUNDS_DATABASE_URL_FILE: /run/secrets/database_url
      SLEEPBOUNDS_SIGNING_KEY_FILE: /run/secrets/signing_key
    secrets: [database_url, signing_key, public-keys.pem]

  restore:
    <<: *tool
    entrypoint: [sleepbounds, restore]
    environment:
      <<: *as-owner
      SLEEPBOUNDS_SIGNING_KEY_FILE: /run/secrets/signing_key
    secrets: [owner_database_url, signing_key, public-keys.pem]

  # Nor does this: docker compose run --rm erase --help
  erase:
    <<: *sleepbounds
    profiles: [tools]
    entrypoint: [sleepbounds, erase]
    environment:
      <<: *as-owner
      SLEEPBOUNDS_SIGNING_KEY_FILE: /run/secrets/signing_key
    secrets: [owner_database_url, signing_key]

  # Only these two can write the secrets. make-secrets.sh runs the first, and the runbook the second.
  secrets:
    <<: *on-secrets
    network_mode: none
    entrypoint: [sleepbounds, setup, secrets, /secrets]

  keys:
    <<: *on-secrets
    entrypoint: [sleepbounds, keys]
    environment:
      SLEEPBOUNDS_DATA_DIR: /tmp
      SLEEPBOUNDS_DATABASE_URL_FILE: /run/secrets/database_url
      SLEEPBOUNDS_SIGNING_KEY_FILE: /secrets/signing_key
    secrets: [database_url]

volumes:
  database:

secrets:
  postgres_password: {file: secrets/postgres_password}
  owner_database_url: {file: secrets/owner_database_url}
  database_url: {file: secrets/database_url}
  broker_url: {file: secrets/broker_url}
  redis_conf: {file: secrets/redis_conf}
  signing_key: {file: secrets/signing_key}
  public-keys.pem: {file: secrets/public-keys.pem}
