#!/usr/bin/env bash
# Runs one of the JMS programs in Programs.java, with a Java broker's own client.
# usage: client.sh DIR PROGRAM ADDRESS [ARG...]   where broker.sh has started a broker in DIR
set -euo pipefail

broker=$(cat "$1/broker")
classpath=$("$(dirname "${BASH_SOURCE[0]}")/broker.sh" classpath "$broker")
# shellcheck disable=SC2086 # the options are separate words
exec java -Xmx512m -XX:+UseSerialGC ${JMSGATE_JAVA_OPTIONS--XX:TieredStopAtLevel=1} \
  -Dfile.encoding=UTF-8 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
  -cp "$classpath" "jmsgate.$broker.Client" "$(cat "$1/jms-url")" "${@:2}"
