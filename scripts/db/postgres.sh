#!/usr/bin/env bash
# Runs a real PostgreSQL on loopback, for development and tests.
#
#   postgres.sh up      create and start it if need be; the last line is its storage URL
#   postgres.sh down    stop it and delete its data
#   postgres.sh kill    crash it, keeping its data
#   postgres.sh start   start it again
#   postgres.sh pids    print the ids of its processes, one a line, the postmaster first
#   postgres.sh dir     print its folder, which has its log and, for TLS, server.crt
#
# kill, start and pids take a member number, as for the other databases. There is only member 1.
# PORT (default 15432) picks the server. EXTENDDB_DB_DIR holds the servers and the downloads.
set -euo pipefail

port=${PORT:-15432}
base=$(realpath -m "${EXTENDDB_DB_DIR:-${TMPDIR:-/tmp}/extenddb-databases-$(id -u)}")
state=$base/postgres-$port
unpacked=$base/postgres-packages

fail() {
  echo "postgres.sh: $*" >&2
  exit 1
}

# server runs one of PostgreSQL's programs. They refuse to run as root.
server() {
  local program=$1 as=()
  shift
  if [[ $EUID == 0 ]]; then as=(setpriv --reuid=nobody --regid=nogroup --clear-groups); fi
  (cd / && LOCPATH=$base/locales LC_ALL=C LD_LIBRARY_PATH=$unpacked/usr/lib/$(uname -m)-linux-gnu \
    "${as[@]}" "$(newest bin/postgres | xargs -d '\n' dirname)/$program" "$@")
}

newest() {
  { compgen -G "/usr/lib/postgresql/*/$1" || compgen -G "$unpacked/usr/lib/postgresql/*/$1" || true; } | sort -V | tail -n 1
}

# Debian's packages are unpacked, not installed: that needs no root, and starts no system service.
unpack_packages() {
  local work=$base/postgres-download package
  local apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=1)
  command -v apt-get >/dev/null || fail "PostgreSQL is missing, and there is no apt-get to fetch it"
  rm -rf "$work" "$unpacked"
  mkdir -p "$work/lists/partial" "$work/archives/partial"
  apt-get "${apt[@]}" update
  package=$(apt-cache "${apt[@]:1}" depends postgresql | grep -oE 'postgresql-[0-9]+' | sed -n 1p)
  apt-get "${apt[@]}" install -y --download-only --reinstall --no-install-recommends "$package" locales
  for package in "$work"/archives/*.deb; do dpkg -x "$package" "$work/root"; done
  mv "$work/root" "$unpacked"
  rm -rf "$work"
}

# The database sorts text by en_US.utf8, as most real ones do, so that nothing can come to
# rely on the C locale's order.
install() {
  if [[ -z $(newest bin/postgres) ]] || [[ ! -d /usr/share/i18n/locales && ! -d $unpacked/usr/share/i18n/locales ]]; then
    unpack_packages
  fi
  if [[ ! -d $base/locales ]]; then
    mkdir -p "$base/locales.new"
    I18NPATH=$unpacked/usr/share/i18n localedef -i en_US -f UTF-8 "$base/locales.new/en_US.utf8"
    mv "$base/locales.new" "$base/locales"
  fi
}

create() {
  rm -rf "$state"
  mkdir -m 700 "$state"
  openssl rand -hex 16 >"$state/password"
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=extenddb \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$state/server.key" -out "$state/server.crt" 2>/dev/null
  chmod 600 "$state/server.key"
  if [[ $EUID == 0 ]]; then chown -R nobody "$state"; fi
  server initdb -D "$state/new" --no-sync --locale=en_US.utf8 -U extenddb -A scram-sha-256 --pwfile="$state/password" >/dev/null
  cat >>"$state/new/postgresql.conf" <<CONF
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
max_connections = 200
shared_buffers = 256MB
ssl = on
ssl_cert_file = '../server.crt'
ssl_key_file = '../server.key'
CONF
  echo 'CREATE DATABASE extenddb' | server postgres --single -F -c log_checkpoints=off -D "$state/new" postgres >/dev/null
  mv "$state/new" "$state/data"
}

running() { [[ -d $state/data ]] && server pg_ctl status -D "$state/data" >/dev/null; }

start() {
  [[ -d $state/data ]] || fail "there is no server for port $port: run 'up' first"
  if ! running && ! server pg_ctl start -s -t 120 -D "$state/data" -l "$state/log" >/dev/null; then
    tail -n 5 "$state/log" >&2
    fail "the server did not start: see $state/log"
  fi
  echo "postgres://extenddb:$(<"$state/password")@127.0.0.1:$port/extenddb?sslmode=disable"
}

crash() {
  if running; then server pg_ctl stop -s -m immediate -D "$state/data"; fi
}

pids() {
  running || return 0
  local postmaster
  read -r postmaster <"$state/data/postmaster.pid"
  echo "$postmaster"
  pgrep -P "$postmaster" || true
}

[[ ${2:-1} == 1 ]] || fail "there is no member $2"
[[ $port =~ ^[0-9]+$ ]] || fail "PORT must be a number"
umask 022
mkdir -p "$base"
[[ -O $base ]] || fail "$base belongs to another user: set EXTENDDB_DB_DIR"

case ${1:-} in
up)
  (
    flock 9
    install >&2
    [[ -d $state/data ]] || create
  ) 9>"$base/postgres.lock"
  start
  ;;
down)
  crash
  rm -rf "$state"
  ;;
kill) crash ;;
start) start ;;
pids) pids ;;
dir) echo "$state" ;;
*) fail "usage: postgres.sh up|down|kill|start|pids|dir" ;;
esac
