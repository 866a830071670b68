#!/usr/bin/env bash
# Runs a real MongoDB replica set on loopback, for development and tests.
#
#   mongodb.sh up         create and start it if need be; the last line is its storage URL
#   mongodb.sh down       stop it and delete its data
#   mongodb.sh kill [N]   crash member N (default 1), keeping its data
#   mongodb.sh start [N]  start member N again; only a lone member is awaited as the primary
#   mongodb.sh pids [N]   print member N's process id, if it runs
#   mongodb.sh step-down  make the primary hand over to another member
#   mongodb.sh dir        print its folder, which has the logs and, for TLS, server.crt
#
# PORT (default 17017) picks the server. EXTENDDB_DB_DIR holds the servers and the downloads.
# NODES (1 or 3, default 1) is the size of a new set, whose members listen on PORT and upwards.
# MONGODB_VERSION (default 8.0) picks conda-forge's release. STANDALONE=1 leaves out the replica set.
set -euo pipefail

port=${PORT:-17017}
version=${MONGODB_VERSION:-8.0}
base=$(realpath -m "${EXTENDDB_DB_DIR:-${TMPDIR:-/tmp}/extenddb-databases-$(id -u)}")
state=$base/mongodb-$port
release=$base/mongodb-release-$version
nodes=${NODES:-1}
member=${2:-1}

fail() {
  echo "mongodb.sh: $*" >&2
  exit 1
}

install() {
  if [[ -e $release/complete ]]; then return; fi
  command -v micromamba >/dev/null || fail "micromamba is needed to fetch MongoDB from conda-forge: install it and try again"
  rm -rf "$release"
  micromamba create -q -y -p "$release" --override-channels -c conda-forge "mongodb=$version"
  touch "$release/complete"
}

home() { if (($1 == 1)); then echo "$state"; else echo "$state/member-$1"; fi; }

lock() { echo "$(home "$1")/data/mongod.lock"; }

addresses() { seq -s , -f 127.0.0.1:%.0f "$port" $((port + nodes - 1)); }

create() (
  umask 077
  mkdir -p "$state"
  cd "$state"
  "$release/bin/openssl" rand -hex 16 >password
  "$release/bin/openssl" rand -hex 32 >member.key
  "$release/bin/openssl" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=extenddb \
    -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt 2>/dev/null
  cat server.key server.crt >server.pem
  echo "$nodes" >nodes
  for ((n = nodes; n >= 1; n--)); do mkdir -p "$(home "$n")/data"; done
)

# mongod holds this lock for exactly as long as it lives.
running() { [[ -e $(lock "$1") ]] && ! flock -n "$(lock "$1")" true; }

pids() { if running "$1"; then cat "$(lock "$1")"; fi; }

start() {
  [[ -d $state/data ]] || fail "there is no server for port $port: run 'up' first"
  if running "$1"; then return; fi
  local replication=(--replSet extenddb --keyFile "$state/member.key" --oplogSize 1024) cache=1
  if [[ -n ${STANDALONE:-} ]]; then replication=(); fi
  if ((nodes > 1)); then cache=0.25; fi
  "$release/bin/mongod" --fork --dbpath "$(home "$1")/data" --logpath "$(home "$1")/log" --logappend \
    --bind_ip 127.0.0.1 --port $((port + $1 - 1)) --nounixsocket --wiredTigerCacheSizeGB "$cache" "${replication[@]}" \
    --tlsMode allowTLS --tlsCertificateKeyFile "$state/server.pem" --tlsCAFile "$state/server.crt" \
    --tlsAllowConnectionsWithoutCertificates >/dev/null || fail "the server did not start: see $(home "$1")/log"
}

administer() { go run -C "$(dirname "${BASH_SOURCE[0]}")" ./mongodb-admin "$1" "$(addresses)" <"$state/password"; }

await_url() {
  if [[ -n ${STANDALONE:-} ]]; then
    echo "mongodb://127.0.0.1:$port/extenddb"
    return
  fi
  administer initiate
  echo "mongodb://extenddb:$(<"$state/password")@$(addresses)/extenddb?replicaSet=extenddb&authSource=admin"
}

crash() {
  if running "$1"; then
    kill -KILL "$(pids "$1")"
    flock -w 60 "$(lock "$1")" true
  fi
}

if [[ -e $state/nodes ]]; then
  nodes=$(<"$state/nodes")
  [[ ${1:-} != up || ${NODES:-$nodes} == "$nodes" ]] || fail "the set on port $port has NODES=$nodes: run 'down' first"
fi
[[ $nodes == [13] ]] || fail "NODES must be 1 or 3"
[[ $member == [1-$nodes] ]] || fail "there is no member $member"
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
  ) 9>"$base/mongodb.lock"
  for ((n = 1; n <= nodes; n++)); do start "$n"; done
  await_url
  ;;
down)
  for ((n = 1; n <= nodes; n++)); do crash "$n"; done
  rm -rf "$state"
  ;;
kill) crash "$member" ;;
start)
  start "$member"
  if ((nodes == 1)); then await_url; fi
  ;;
pids) pids "$member" ;;
step-down)
  ((nodes > 1)) || fail "step-down needs a set made with NODES=3"
  administer step-down
  ;;
dir) echo "$state" ;;
*) fail "usage: mongodb.sh up|down|kill [N]|start [N]|pids [N]|step-down|dir" ;;
esac
