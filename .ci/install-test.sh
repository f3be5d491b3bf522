#!/usr/bin/env bash
# Installs the last commit outside the checkout, from its packaged crate and from its Git URL.
# Each binary must run the README's first example and serve its pages with its sources gone.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Debug builds in the checkout's target directory reuse its compiled dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}
scratch=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$scratch"' EXIT
cd "$scratch"
unset "${!JMSGATE_@}"

fail() {
  echo "install-test.sh: $*" >&2
  exit 1
}

# The curl commands of the README's first code block that has any for the gateway.
first_example() {
  awk '/^```/ && found { exit } /^curl .*localhost:8888/ { found = 1; print }' "$checkout/README.md"
}

# Starts the binary under $1 in an empty directory, and sets server and address.
start() {
  mkdir "$1/home"
  : >"$1/log"
  (cd "$1/home" && exec ../bin/jmsgate serve --listen 127.0.0.1:0) 2>>"$1/log" &
  server=$!
  for _ in $(seq 300); do
    address=$(sed -n 's|.*listening on http://\([0-9.:]*\).*|\1|p' "$1/log")
    [ -z "$address" ] || return 0
    sleep 0.1
  done
  fail "the binary from $1 did not start: $(cat "$1/log")"
}

curl() { command curl --fail --silent --show-error --noproxy '*' --max-time 30 "$@"; }

check() {
  local example sent received page file
  example=$(first_example)
  sent=$(sed -n "s/.* -d \('\([^']*\)'\|\([^ ]*\)\) .*/\2\3/p" <<<"$example" | head -n 1)
  [ -n "$sent" ] || fail "the README's first example sends nothing with curl -d"
  start "$1"
  received=$(eval "${example//localhost:8888/$address}")
  [[ $received == *"$sent"* ]] || fail "$1: sent '$sent', but received '$received'"

  page=$(curl "$address/docs")
  [[ $page == *"<script"* ]] || fail "$1: /docs is not the viewer"
  for file in /openapi.json $(grep -oE '(src|href)="[^":#]+"' <<<"$page" | cut -d'"' -f2); do
    [ -n "$(curl --location "$address/${file#/}")" ] || fail "$1: $file is not served"
  done
  kill "$server"
  wait "$server" || fail "$1: it did not stop cleanly"
  server=
  echo "ok: installed from $1"
}

git clone --quiet "$checkout" clone
(cd clone && cargo package --quiet --locked --no-verify --target-dir "$scratch/packaged")
mkdir unpacked
tar -xzf packaged/package/jmsgate-*.crate -C unpacked --strip-components 1
cargo install --quiet --debug --locked --root crate --path unpacked
cargo install --quiet --debug --locked --root git --git "file://$scratch/clone" jmsgate
rm -rf clone unpacked

check crate
check git
