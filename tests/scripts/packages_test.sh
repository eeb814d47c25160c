#!/usr/bin/env bash
# Checks what need_packages asks of apt, with functions standing in for the system's commands.
# shellcheck disable=SC2317 # The stand-ins are called by the code under test.
set -euo pipefail
# shellcheck source=scripts/lib/packages.sh
source "$(dirname "$0")/../../scripts/lib/packages.sh"
calls=$(mktemp)
trap 'rm -f "$calls"' EXIT

id() { echo 1000; }
sudo() { echo "sudo $*" >>"$calls"; }
apt-get() { die "apt-get was run without sudo"; }
dpkg-query() {
  case ${*: -1} in
  present) echo installed ;;
  removed) echo config-files ;;
  *) return 1 ;;
  esac
}

message=$(need_packages present 2>&1)
[[ -z $message && ! -s $calls ]] || die "nothing was missing, yet something was done"

message=$(need_packages absent present removed 2>&1)
[[ $message == *"installing absent removed" ]] || die "wrong message: $message"
grep -q '^sudo .*apt-get install .* absent removed$' "$calls" || die "wrong commands: $(cat "$calls")"

sudo() { return 100; }
if message=$(need_packages absent 2>&1); then
  die "a failed installation went unnoticed"
fi
[[ $message == *"could not install absent"* ]] || die "wrong message: $message"

has_apt() { false; }
message=$(need_packages absent 2>&1)
[[ $message == *"no apt"*absent ]] || die "wrong message: $message"
