#!/usr/bin/env bash
# Fetches what the tests and `make cluster` run into .servers/: Kafka's jars, redis-server, promtool
# and docker-compose. It installs Java, Maven and Chromium. Other packages are unpacked there,
# not installed, so nothing starts a daemon.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$here/../../.servers/bin"
cd "$here/../../.servers"
PATH="$PWD/bin:$PATH"

has() { command -v "$1" >/dev/null; }

apt_get() {
  has apt-get || { echo "Install these, then run this again: ${*:2}" >&2; exit 1; }
  local root=()
  [ "$(id -u)" = 0 ] || root=(sudo)
  [ -n "${updated:-}" ] || "${root[@]}" apt-get update -qq
  updated=yes
  [ "$1" = install ] || root=()
  ${root[@]+"${root[@]}"} env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends "$@"
}

has java || apt_get install default-jre-headless
has mvn || apt_get install maven
if ! has chromium-headless-shell && ! has google-chrome; then
  # The shell alone takes less processor time, but not every release has it.
  (apt_get install chromium-headless-shell fonts-dejavu-core) || has chromium ||
    apt_get install chromium fonts-dejavu-core
fi
has openssl || apt_get install openssl

if ! has redis-server; then
  # This package has the whole server, which acts as a checker only under that name.
  apt_get install redis-tools
  ln -sf "$(command -v redis-check-rdb)" bin/redis-server
fi

if ! has promtool; then
  apt_get download promtool 2>/dev/null || apt_get download prometheus
  for package in prom*.deb; do dpkg -x "$package" unpacked; done
  mv unpacked/usr/bin/promtool bin/
  rm -rf unpacked prom*.deb
fi

if has docker-compose; then
  :
elif docker compose version >/dev/null 2>&1; then
  printf '#!/bin/sh\nexec docker compose "$@"\n' >bin/docker-compose
  chmod +x bin/docker-compose
elif has micromamba; then
  micromamba create -q -y -p "$PWD/compose" -c conda-forge docker-compose
  ln -sf "$PWD/compose/bin/docker-compose" bin/
else
  apt_get install docker-compose
fi

if ! cmp -s "$here/pom.xml" kafka/pom.xml; then
  rm -rf kafka
  mvn -q -B -f "$here/pom.xml" dependency:copy-dependencies -DoutputDirectory="$PWD/kafka"
  cp "$here/pom.xml" kafka/
fi
