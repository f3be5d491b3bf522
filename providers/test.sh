#!/usr/bin/env bash
# Runs the scenarios and the provider tests on each real broker in turn, or on those named.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

brokers=("$@")
[ $# -gt 0 ] || brokers=(artemis activemq rabbitmq rabbitmq-cluster)

state=$(mktemp -d)
clean_up() {
  for started in "$state"/*/broker; do
    [ ! -e "$started" ] || providers/broker.sh kill "$(dirname "$started")"
  done
  rm -rf "$state"
}
trap clean_up EXIT

# They mostly wait, so more of them run at once than there are cores.
together() { cargo test --quiet --test "$1" -- --test-threads 8 "${@:2}"; }
# For those that kill the broker.
in_turn() { cargo test --quiet --test providers -- --test-threads 1 "$@"; }

mvn --batch-mode --quiet --file providers/pom.xml -Dout="$state/lint" checkstyle:check
cargo test --no-run --test api --test providers
for broker in "${brokers[@]}"; do
  echo "== $broker (at $SECONDS s)"
  JMSGATE_TEST_BROKER=$(providers/broker.sh start "$broker" "$state/$broker")
  export JMSGATE_TEST_BROKER JMSGATE_TEST_BROKER_DIR=$state/$broker
  if [ "$broker" = rabbitmq-cluster ]; then
    in_turn failover::
  else
    others=(--skip failover:: --skip outages::)
    [ "$broker" != rabbitmq ] || others+=(--skip java::)
    together api scenarios::
    together providers "${others[@]}"
    in_turn outages::
  fi
  providers/broker.sh kill "$state/$broker"
done
