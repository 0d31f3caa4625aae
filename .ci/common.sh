# shellcheck shell=bash
# What the checks share. Sourcing it moves to the repository's root and makes $scratch, which is removed on exit.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
target=${CARGO_TARGET_DIR:-$root/target}
scratch=$(mktemp -d)

# A check that makes more than files and background jobs defines its own.
tidy() { :; }

leave() {
    local status=$? job
    set +e
    if ((status != 0)); then find "$scratch" -maxdepth 1 -name "*.log" -exec tail -v -n 15 {} + >&2; fi
    tidy
    # Newest first, as it may need an older one in order to stop.
    for job in $(jobs -p | tac); do
        kill -TERM "$job" && kill -CONT "$job"
        wait "$job"
    done 2>/dev/null
    rm -rf "$scratch"
    ((status == 0)) || echo "$0 FAILED: ${failure:-a command exited with $status}" >&2
    exit "$status"
}
trap leave EXIT

fail() {
    failure=$*
    echo "$failure" >&2
    exit 1
}

passed() { echo "ok: $*"; }

# eventually COMMAND...: waits until it succeeds. Only a check that has failed runs out of time.
eventually() {
    local deadline=$((SECONDS + 300))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || fail "never happened: $*"
        sleep 0.1
    done
}

# from_debian PROGRAM PACKAGE...: installs the packages if the program is missing.
from_debian() {
    command -v "$1" >/dev/null && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${@:2}" >/dev/null
}

# from_conda PROGRAM PACKAGE...: the same from conda-forge, into the target folder.
from_conda() {
    PATH=$PATH:$target/tools/$1/bin
    command -v "$1" >/dev/null || micromamba create -qy -p "$target/tools/$1" -c conda-forge "${@:2}" >/dev/null
}

# Puts on the PATH the `fedsa` that the tests use, which costs nothing after `cargo test`, or the one in $FEDSA_BIN.
use_test_binary() {
    [[ -n ${FEDSA_BIN-} ]] || cargo test --locked --quiet --no-run
    PATH=${FEDSA_BIN:-$target/debug}:$PATH
}

# same_bits RESULT_JSON SPEC_AND_OVERRIDES...: the run was exact and found what `simulate` finds.
same_bits() {
    local bits='{status, exact, rounds, digest, theta}' out
    out=$(mktemp -d -p "$scratch")
    fedsa simulate "${@:2}" --out "$out" --json >"$out.json"
    jq -e '.exact and .status == "finished"' "$1" >/dev/null || fail "$1 is not that of an exact, finished run"
    diff <(jq "$bits" "$1") <(jq "$bits" "$out.json") || fail "$1 differs from simulate"
}

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

from_debian jq jq
from_debian curl curl
