#!/usr/bin/env bash
# Runs a command with throwaway servers on loopback, and stops them afterwards.
#   with-servers.sh postgresql,mariadb,mysql,redis,s3,azure,gcs COMMAND...
# The command finds each one's port in TEST_<SERVER>_PORT.
set -euo pipefail
servers=$1
shift
folder=$(mktemp -d)
chmod 755 "$folder"
pids=()
stop() {
  kill -INT "${postgres:-}" 2>/dev/null || true
  kill "${pids[@]}" 2>/dev/null || true
  wait
  rm -rf "$folder"
}
trap stop EXIT

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

wait_for() {
  for _ in $(seq 300); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.2
  done
  cat "$folder"/*.log >&2
  echo "Gave up waiting for: $*" >&2
  exit 1
}

start_postgresql() {
  local bin as=()
  bin=$(ls -d /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
  mkdir "$folder/postgresql"
  if [ "$(id -u)" = 0 ]; then  # PostgreSQL refuses to run as root.
    chown postgres "$folder/postgresql"
    as=(setpriv --reuid postgres --regid postgres --clear-groups)
  fi
  export TEST_POSTGRESQL_PORT=$(free_port)
  (cd / && "${as[@]}" "$bin/initdb" -D "$folder/postgresql" -U postgres -A trust -E UTF8 --no-sync) >"$folder/postgresql.log"
  (cd / && exec "${as[@]}" "$bin/postgres" -D "$folder/postgresql" -h 127.0.0.1 -p "$TEST_POSTGRESQL_PORT" -k "" -F) >>"$folder/postgresql.log" 2>&1 &
  postgres=$!
  wait_for "$bin/pg_isready" -h 127.0.0.1 -p "$TEST_POSTGRESQL_PORT"
}

start_mariadb() {
  local options=(--no-defaults --datadir="$folder/mariadb" --user="$(id -un)")
  export TEST_MARIADB_PORT=$(free_port)
  mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal >"$folder/mariadb.log" 2>&1
  /usr/sbin/mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$TEST_MARIADB_PORT" \
    --socket="$folder/mariadb.sock" --innodb-flush-log-at-trx-commit=0 >>"$folder/mariadb.log" 2>&1 &
  pids+=($!)
  wait_for mariadb --no-defaults -S "$folder/mariadb.sock" -u root -e "SELECT 1"
  # Django needs these to truncate a time in a zone.
  mariadb-tzinfo-to-sql /usr/share/zoneinfo 2>/dev/null |
    mariadb --no-defaults -S "$folder/mariadb.sock" -u root mysql
}

start_mysql() {  # Needs the folder that .ci/run installs, or TEST_MYSQL_FOLDER. PATH may have MariaDB's.
  local bin=${TEST_MYSQL_FOLDER:-$(dirname "$(readlink -f "$0")")/../../.venvs/mysql}/bin
  local options=(--no-defaults --datadir="$folder/mysql" --user="$(id -un)")
  local client=("$bin/mysql" --no-defaults -S "$folder/mysql.sock" -u root)
  export TEST_MYSQL_PORT=$(free_port)
  "$bin/mysqld" "${options[@]}" --initialize-insecure >"$folder/mysql.log" 2>&1
  "$bin/mysqld" "${options[@]}" --bind-address=127.0.0.1 --port="$TEST_MYSQL_PORT" --mysqlx=OFF \
    --socket="$folder/mysql.sock" --skip-log-bin --innodb-flush-log-at-trx-commit=0 >>"$folder/mysql.log" 2>&1 &
  pids+=($!)
  wait_for "${client[@]}" -e "SELECT 1"
  "$bin/mysql_tzinfo_to_sql" /usr/share/zoneinfo 2>/dev/null | "${client[@]}" mysql
}

start_redis() {
  export TEST_REDIS_PORT=$(free_port)
  redis-server --bind 127.0.0.1 --port "$TEST_REDIS_PORT" --databases 1024 --save "" --dir "$folder" >"$folder/redis.log" &
  pids+=($!)
  wait_for redis-cli -p "$TEST_REDIS_PORT" ping
}

start_s3() {
  export TEST_S3_PORT=$(free_port) AWS_EC2_METADATA_DISABLED=true
  moto_server -H 127.0.0.1 -p "$TEST_S3_PORT" >"$folder/s3.log" 2>&1 &
  pids+=($!)
  wait_for curl --noproxy '*' -fsS -X PUT "http://127.0.0.1:$TEST_S3_PORT/sitemaps"
}

start_azure() {  # Needs azurite-blob on PATH: npm install azurite
  export TEST_AZURE_PORT=$(free_port) AZURITE_ACCOUNTS=tests:$(printf dummy | base64)
  (cd "$folder" && exec azurite-blob --blobHost 127.0.0.1 --blobPort "$TEST_AZURE_PORT" \
    --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent) >"$folder/azure.log" 2>&1 &
  pids+=($!)
  wait_for curl --noproxy '*' -sS "http://127.0.0.1:$TEST_AZURE_PORT/"
}

start_gcs() {
  export TEST_GCS_PORT=$(free_port) NO_GCE_CHECK=true
  (cd "$folder" && exec gcp-storage-emulator start -H 127.0.0.1 --port "$TEST_GCS_PORT" \
    --in-memory --default-bucket sitemaps) >"$folder/gcs.log" 2>&1 &
  pids+=($!)
  wait_for curl --noproxy '*' -fsS "http://127.0.0.1:$TEST_GCS_PORT/"
}

for server in ${servers//,/ }; do
  "start_$server"
done
"$@"
