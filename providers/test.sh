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

mvn --batch-mode --quiet --file providers/pom.xml -Dout="$state/lint" checkstyle:check
cargo test --no-run --test api --test providers
for broker in "${brokers[@]}"; do
  echo "== $broker"
  JMSGATE_TEST_BROKER=$(providers/broker.sh start "$broker" "$state/$broker")
  export JMSGATE_TEST_BROKER JMSGATE_TEST_BROKER_DIR=$state/$broker
  case $broker in
    rabbitmq-cluster) suites=(failover::) ;;
    rabbitmq) suites=(--skip failover:: --skip java::) ;;
    *) suites=(--skip failover::) ;;
  esac
  # They mostly wait, so more of them run at once than there are cores.
  [ "$broker" = rabbitmq-cluster ] || cargo test --quiet --test api -- --test-threads 6 scenarios::
  # One at a time, because some of them kill the broker.
  cargo test --quiet --test providers -- --test-threads 1 "${suites[@]}"
  providers/broker.sh kill "$state/$broker"
done
