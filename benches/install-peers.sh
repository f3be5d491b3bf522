#!/usr/bin/env bash
# Installs what `cargo bench` compares the gateway with, on Debian or Ubuntu. Safe to run again.
set -euo pipefail

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

installed() {
  [ "$(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

# Debian starts a server as it installs it, and at every boot. The benchmark starts its own, so
# the services that this brings are turned off. One that was here before is left as it is.
install_packages() {
  local package missing=() services=()
  for package in "$@"; do
    installed "$package" || missing+=("$package")
  done
  [ "${#missing[@]}" -gt 0 ] || return 0
  for package in nginx redis-server webdis; do
    installed "$package" || services+=("$package")
  done

  as_root apt-get update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}"
  for package in "${services[@]}"; do
    installed "$package" || continue
    as_root service "$package" stop
    as_root update-rc.d "$package" disable
  done
}

install_packages wrk nghttp2-client webdis redis-server nginx-light libnginx-mod-nchan default-jdk-headless maven
command -v node >/dev/null || install_packages nodejs
command -v python3 >/dev/null || install_packages python3

if ! command -v queued >/dev/null && [ ! -x "${CARGO_HOME:-$HOME/.cargo}/bin/queued" ]; then
  # Linking the system's RocksDB saves compiling it.
  install_packages build-essential libclang-dev librocksdb-dev libsnappy-dev
  libraries="/usr/lib/$(gcc -print-multiarch)"
  ROCKSDB_LIB_DIR="$libraries" SNAPPY_LIB_DIR="$libraries" cargo install --locked queued@0.9.0
fi
