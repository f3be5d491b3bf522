#!/usr/bin/env bash
# Runs a real broker on loopback, with its default policies and the login guest:guest.
set -euo pipefail

usage() {
  cat >&2 <<'USAGE'
usage: broker.sh fetch BROKER             download and build it; start does this too
       broker.sh start BROKER DIR [PORT]  start it with its state in DIR, and print its URL
       broker.sh stop DIR [NODE]          shut it down
       broker.sh kill DIR [NODE]          kill -9 it
       broker.sh restart DIR [NODE]       kill it if it runs; start it with the same state and ports
       broker.sh classpath BROKER         print the class path of a Java broker and its client
       broker.sh rabbitmqctl DIR NODE ARG...

BROKER is artemis, activemq, rabbitmq or rabbitmq-cluster (NODE is then 1, 2 or 3; all by default).
servlet is ActiveMQ with its own REST API and no AMQP, for the benchmark to compare with.
Its ports are PORT and those after it, or else free ones. DIR then holds:
  url             what --broker takes
  jms-url         artemis, activemq: what the broker's own Java client takes
  converting-url  artemis, activemq: what --broker takes if that client is to read the messages
  tls-url, ca.pem artemis: an amqps:// URL, and the certificate that vouches for it
  management-url  rabbitmq: its HTTP API (one line a node)
  NODE/log        the broker's output
Downloads are kept in $JMSGATE_PROVIDER_CACHE, by default ~/.cache/jmsgate.
USAGE
  exit 2
}

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${JMSGATE_PROVIDER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jmsgate}
rabbitmq=$cache/rabbitmq-4.2
readonly PORTS=10 START_SECONDS=120

fail() {
  echo "broker.sh: $*" >&2
  exit 1
}

# Named after its sources, so that a change to them is built and nothing else is.
java_build() {
  local digest
  digest=$(cd "$here" && find pom.xml src -type f | sort | xargs cat | cksum | cut -d' ' -f1)
  echo "$cache/$1-$digest"
}

classpath() {
  local build
  build=$(java_build "$1")
  echo "$build/classes:$build/dependency/*"
}

fetch() (
  mkdir -p "$cache"
  exec 9>"$cache/lock"
  flock 9
  case $1 in
    artemis | activemq | servlet)
      build=$(java_build "$1")
      [ ! -e "$build/done" ] || return 0
      command -v mvn >/dev/null || fail "$1 needs Maven and a JDK of version 17 or later"
      mvn --batch-mode --quiet --file "$here/pom.xml" -P "$1" -Dout="$build" \
        compile dependency:copy-dependencies >&2
      touch "$build/done"
      ;;
    rabbitmq | rabbitmq-cluster)
      [ ! -e "$rabbitmq/done" ] || return 0
      command -v micromamba >/dev/null || fail "$1 needs micromamba, to get it from conda-forge"
      micromamba create --yes --quiet --prefix "$rabbitmq" --channel conda-forge \
        'rabbitmq-server=4.2' >&2
      touch "$rabbitmq/done"
      ;;
    *) usage ;;
  esac
)

choose_ports() {
  if [ -n "$1" ]; then
    seq "$1" $(($1 + PORTS - 1))
  else
    python3 -c '
import socket, sys
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*(one.getsockname()[1] for one in held), sep="\n")' "$PORTS"
  fi
}

# Sets dir, broker, ports and nodes from what start wrote.
load() {
  [ -e "$1/broker" ] || fail "no broker was started in $1"
  dir=$(cd "$1" && pwd)
  broker=$(cat "$dir/broker")
  mapfile -t ports <"$dir/ports"
  nodes=(1)
  [ "$broker" != rabbitmq-cluster ] || nodes=(1 2 3)
  all_nodes=("${nodes[@]}")
  [ -z "${2:-}" ] || nodes=("$2")
}

# Each node has three ports: AMQP and two more. The last port of all is epmd's.
port() { echo "${ports[($1 - 1) * 3 + $2]}"; }

# Runs a command in a process group of its own, which outlives this script.
launch() {
  local home=$dir/$1
  shift
  mkdir -p "$home"
  set -m
  (cd "$home" && exec "$@") >>"$home/log" 2>&1 </dev/null &
  echo $! >"$home/pid"
  disown
  set +m
}

running() {
  local state
  [ -e "$dir/$1/pid" ] && state=$(ps -o stat= -p "$(cat "$dir/$1/pid")") && [[ $state != Z* ]]
}

launch_java() {
  # shellcheck disable=SC2086 # the options are separate words
  launch 1 java -Xmx512m -XX:+UseSerialGC ${JMSGATE_JAVA_OPTIONS--XX:TieredStopAtLevel=1} \
    -Djava.net.preferIPv4Stack=true -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
    -cp "$(classpath "$broker")" "jmsgate.$broker.Broker" "$dir/1/data" "$@"
}

make_certificate() {
  local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
  (
    cd "$dir"
    openssl req -x509 "${key[@]}" -subj /CN=test-ca -keyout ca.key -out ca.pem
    openssl req -x509 "${key[@]}" -subj /CN=localhost -keyout tls.key -out tls.pem \
      -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost \
      -addext basicConstraints=CA:FALSE
    openssl pkcs12 -export -inkey tls.key -in tls.pem -passout pass:secret -out tls.p12
  ) 2>"$dir/openssl.log" || fail "could not make a certificate; see $dir/openssl.log"
}

rabbitmq_environment() {
  local home=$dir/$1 loopback='-kernel inet_dist_use_interface {127,0,0,1}'
  local frugal='-start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none'
  environment=(
    env "PATH=$rabbitmq/lib/rabbitmq/sbin:$rabbitmq/bin:$PATH" "HOME=$dir" LC_ALL=C.UTF-8
    ERL_EPMD_ADDRESS=127.0.0.1 "ERL_EPMD_PORT=${ports[-1]}"
    "RABBITMQ_NODENAME=rabbit$1@localhost" "RABBITMQ_DIST_PORT=$(port "$1" 2)"
    "RABBITMQ_CONFIG_FILE=$home/rabbitmq.conf" "RABBITMQ_ENABLED_PLUGINS_FILE=$home/plugins"
    "RABBITMQ_MNESIA_BASE=$home/data" "RABBITMQ_LOG_BASE=$home" RABBITMQ_LOGS=-
    "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=$loopback $frugal"
    "RABBITMQ_CTL_ERL_ARGS=$loopback $frugal"
  )
}

launch_rabbitmq() {
  local peer
  mkdir -p "$dir/$1"
  echo '[rabbitmq_management].' >"$dir/$1/plugins"
  {
    echo "listeners.tcp.1 = 127.0.0.1:$(port "$1" 0)"
    echo "management.tcp.ip = 127.0.0.1"
    echo "management.tcp.port = $(port "$1" 1)"
    echo "distribution.listener.interface = 127.0.0.1"
    if [ "$broker" = rabbitmq-cluster ]; then
      echo "cluster_formation.peer_discovery_backend = classic_config"
      for peer in "${all_nodes[@]}"; do
        echo "cluster_formation.classic_config.nodes.$peer = rabbit$peer@localhost"
      done
    fi
  } >"$dir/$1/rabbitmq.conf"
  # Written here, since nodes that start together would each make their own.
  [ -e "$dir/.erlang.cookie" ] || (umask 277 && openssl rand -hex 16 >"$dir/.erlang.cookie")
  rabbitmq_environment "$1"
  running epmd || launch epmd "${environment[@]}" epmd
  launch "$1" "${environment[@]}" rabbitmq-server
}

wait_for_port() {
  local deadline=$((SECONDS + START_SECONDS))
  until (: <>"/dev/tcp/127.0.0.1/$2") 2>/dev/null; do
    if ! running "$1" || [ "$SECONDS" -ge "$deadline" ]; then
      tail -n 30 "$dir/$1/log" >&2
      nodes=("${all_nodes[@]}")
      halt KILL
      fail "$broker did not start; its log is $dir/$1/log"
    fi
    sleep 0.2
  done
}

run() {
  local node
  for node in "${nodes[@]}"; do
    case $broker in
      artemis) launch_java "$(port 1 0)" "$(port 1 1)" "$dir/tls.p12" ;;
      activemq) launch_java "$(port 1 0)" "$(port 1 1)" "$(port 1 2)" ;;
      servlet) launch_java "$(port 1 0)" "$(port 1 1)" ;;
      *) launch_rabbitmq "$node" ;;
    esac
  done
  for node in "${nodes[@]}"; do
    wait_for_port "$node" "$(port "$node" 1)"
    wait_for_port "$node" "$(port "$node" 0)"
  done
}

end_process() {
  local deadline=$((SECONDS + 30)) group
  if running "$1"; then
    group=-$(cat "$dir/$1/pid")
    kill -s "$2" -- "$group"
    while running "$1"; do
      [ "$SECONDS" -lt "$deadline" ] || kill -s KILL -- "$group"
      sleep 0.1
    done
  fi
  rm -f "$dir/$1/pid"
}

halt() {
  local node
  for node in "${nodes[@]}"; do end_process "$node" "$1"; done
  for node in "${all_nodes[@]}"; do ! running "$node" || return 0; done
  end_process epmd KILL
}

write_urls() {
  local node hosts=()
  for node in "${nodes[@]}"; do hosts+=("127.0.0.1:$(port "$node" 0)"); done
  (IFS=, && echo "amqp://guest:guest@${hosts[*]}") >"$dir/url"
  case $broker in
    artemis)
      echo "tcp://127.0.0.1:$(port 1 0)" >"$dir/jms-url"
      cp "$dir/url" "$dir/converting-url"
      echo "amqps://guest:guest@localhost:$(port 1 1)" >"$dir/tls-url"
      ;;
    activemq)
      echo "tcp://127.0.0.1:$(port 1 1)" >"$dir/jms-url"
      echo "amqp://guest:guest@127.0.0.1:$(port 1 2)" >"$dir/converting-url"
      ;;
    servlet) echo "http://127.0.0.1:$(port 1 0)" >"$dir/url" ;;
    *) for node in "${nodes[@]}"; do echo "http://127.0.0.1:$(port "$node" 1)"; done \
      >"$dir/management-url" ;;
  esac
}

start() {
  [ ! -e "$2/broker" ] || fail "$2 is in use; restart its broker, or name a new directory"
  fetch "$1"
  mkdir -p "$2"
  echo "$1" >"$2/broker"
  choose_ports "${3:-}" >"$2/ports"
  load "$2"
  [ "$broker" != artemis ] || make_certificate
  write_urls
  run
  cat "$dir/url"
}

[ $# -ge 2 ] || usage
command=$1
shift
case $command in
  fetch) fetch "$1" ;;
  classpath) fetch "$1"; classpath "$1" ;;
  start) [ $# -ge 2 ] || usage; start "$@" ;;
  stop) load "$@"; halt TERM ;;
  kill) load "$@"; halt KILL ;;
  restart) load "$@"; fetch "$broker"; halt KILL; run ;;
  rabbitmqctl)
    [ $# -ge 3 ] || usage
    load "$1"
    rabbitmq_environment "$2"
    exec "${environment[@]}" rabbitmqctl "${@:3}"
    ;;
  *) usage ;;
esac
