#!/usr/bin/env bash
# Runs all the tests of one backend on a real server: the plugin's own, then the wire tests.
#
#   [SKIP=pattern] test-backend.sh postgres|mongodb|cassandra
#
# SKIP names wire tests to leave out.
# It starts the server if need be, and leaves it running: make db-down stops it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

backend=${1:-}
case $backend in
postgres | mongodb | cassandra) ;;
*)
  echo "test-backend.sh: the backend must be postgres, mongodb or cassandra" >&2
  exit 2
  ;;
esac

server=scripts/db/$backend.sh
export EXTENDDB_TEST_BACKEND=$backend

start() {
  url=$("$server" up | tail -n 1)
  export "EXTENDDB_TEST_$(tr '[:lower:]' '[:upper:]' <<<"$backend")_URL=$url"
}

# A result depends on the server too, so none is taken from the cache.
go_test() { go test -count 1 -timeout 20m "$@"; }

start
go_test -tags restart -run DatabaseRestarts ./e2e

if [[ $backend == cassandra ]]; then
  "$server" audit
  # The other tests make and drop a thousand tables, and get a node that is set up for that.
  export PORT=9142
  trap '"$server" down' EXIT
  QUICK_DDL=1 HEAP=3g start
  go_test -tags cassandra ./plugins/cassandra/...
  QUICK_DDL=1 go_test -tags cassandra -parallel 6 -skip "${SKIP:-}" ./e2e
  "$server" audit
else
  go_test -tags "$backend" "./plugins/$backend/..."
  go_test -tags "$backend" -parallel 8 -skip "${SKIP:-}" ./e2e
fi
