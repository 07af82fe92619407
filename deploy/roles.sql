-- Run once, by psql, as a superuser. SECRETS is the folder that make-secrets.sh filled.
-- sleepbounds_owner owns the tables and is used only to migrate and restore.
-- sleepbounds owns nothing; `sleepbounds migrate` grants it what it needs.
\set ON_ERROR_STOP on
\set owner_password `cat "${SECRETS:-/run/secrets}/owner_password"`
\set service_password `cat "${SECRETS:-/run/secrets}/service_password"`

-- A statement that fails would be logged, with its password.
SET log_min_error_statement = panic;
CREATE ROLE sleepbounds_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE sleepbounds LOGIN PASSWORD :'service_password';

CREATE DATABASE sleepbounds OWNER sleepbounds_owner;
REVOKE ALL ON DATABASE sleepbounds FROM PUBLIC;
GRANT CONNECT ON DATABASE sleepbounds TO sleepbounds;
