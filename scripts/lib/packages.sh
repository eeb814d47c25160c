# shellcheck shell=bash
# Sourced by the scripts: messages, and installing the Debian packages that are missing.

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints the comment at the top of the running script.
print_help() { sed -n '1d; /^#/!q; s/^# \?//p' "$0"; }

has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

as_root() {
  if [ "$(id -u)" -eq 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "there is no sudo here; run this as root and try again: $*"
  fi
}

# Installs those of the named packages that are missing. Without apt it only names them, since the user may
# well have their equivalents.
need_packages() {
  if ! has_apt; then
    say "this system has no apt, so nothing is installed; it needs its equivalents of Debian 12's $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    if ! dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed; then
      missing+=("$package")
    fi
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  say "installing ${missing[*]}"
  as_root apt-get update -qq >&2 || say "could not refresh the package lists; trying the ones at hand"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
    -o DPkg::Lock::Timeout=120 "${missing[@]}" >/dev/null ||
    die "could not install ${missing[*]} (these are Debian 12's names)"
}
