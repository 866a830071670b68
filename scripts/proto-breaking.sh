#!/usr/bin/env bash
# Fails if proto/ breaks the contract that proto/baseline.binpb records. That file is committed, so
# the check needs no history. BUF names the buf program.
#
#   proto-breaking.sh          check
#   proto-breaking.sh record   check, then take the additions into the baseline
set -euo pipefail
cd "$(dirname "$0")/../proto"

buf=${BUF:-buf}
baseline=baseline.binpb

fail() {
  echo "proto-breaking.sh: $*" >&2
  exit 1
}

[[ $# == 0 || $* == record ]] || fail "usage: proto-breaking.sh [record]"
command -v "$buf" >/dev/null || fail "$buf is missing: run make proto-check, or set BUF"

"$buf" breaking --against $baseline || fail "the change breaks existing plugins or hosts: version 1 only grows"
if [[ $* == record ]]; then
  "$buf" build --exclude-source-info --output $baseline
fi
# What the baseline lacks could later be removed unnoticed.
"$buf" breaking $baseline --against . >/dev/null ||
  fail "the contract has grown: run 'BUF=$buf scripts/proto-breaking.sh record', and commit proto/$baseline"
