#!/usr/bin/env bash
# Runs real S3-compatible storage, SeaweedFS, on loopback, for the tests of imports and exports.
#
#   s3.sh up      create and start it if need be; the last line is its URL, with its keys
#   s3.sh down    stop it and delete its data
#   s3.sh dir     print its folder, which has its log
#
# PORT (default 18330) picks the server, which also takes the seven ports above. EXTENDDB_DB_DIR
# holds the servers and the downloads.
set -euo pipefail

port=${PORT:-18330}
base=$(realpath -m "${EXTENDDB_DB_DIR:-${TMPDIR:-/tmp}/extenddb-databases-$(id -u)}")
state=$base/s3-$port
release=$base/seaweedfs-release

fail() {
  echo "s3.sh: $*" >&2
  exit 1
}

install() {
  if [[ -e $release/complete ]]; then return; fi
  command -v micromamba >/dev/null || fail "micromamba is needed to fetch SeaweedFS from conda-forge: install it and try again"
  rm -rf "$release"
  micromamba create -q -y -p "$release" --override-channels -c conda-forge "seaweedfs=4.18"
  touch "$release/complete"
}

create() (
  umask 077
  mkdir -p "$state"
  od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >"$state/secret"
  cat >"$state/s3.json" <<END
{"identities": [{"name": "extenddb", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "extenddb", "secretKey": "$(<"$state/secret")"}]}]}
END
  mkdir "$state/data"
)

# The server holds this lock for exactly as long as it lives.
running() { [[ -e $state/running ]] && ! flock -n "$state/running" true; }

answers() { (exec 3<>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; }

start() {
  if ! running; then
    if answers; then fail "another program listens on port $port: set PORT"; fi
    (
      cd "$state"
      exec 8>running
      flock 8
      setsid "$release/bin/weed" -logtostderr server -dir=data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
        -s3 -s3.config=s3.json -s3.iam=false -s3.port="$port" -s3.port.grpc=$((port + 1)) -s3.port.iceberg=0 \
        -master.port=$((port + 2)) -master.port.grpc=$((port + 3)) -master.volumeSizeLimitMB=256 \
        -volume.port=$((port + 4)) -volume.port.grpc=$((port + 5)) -volume.max=200 \
        -filer.port=$((port + 6)) -filer.port.grpc=$((port + 7)) \
        -s3.localSocket="$state/s3.sock" -filer.localSocket="$state/filer.sock" </dev/null >>log 2>&1 &
      echo $! >pid
    )
  fi
  local deadline=$((SECONDS + 120))
  until answers; do
    if ! running || ((SECONDS > deadline)); then fail "the server did not start: see $state/log"; fi
    sleep 0.2
  done
  echo "http://extenddb:$(<"$state/secret")@127.0.0.1:$port"
}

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
  ) 9>"$base/s3.lock"
  start
  ;;
down)
  if running; then
    kill -KILL "$(<"$state/pid")"
    flock -w 60 "$state/running" true
  fi
  rm -rf "$state"
  ;;
dir) echo "$state" ;;
*) fail "usage: s3.sh up|down|dir" ;;
esac
