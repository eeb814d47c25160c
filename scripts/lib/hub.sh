# shellcheck shell=bash
# Sourced by the scripts: downloads a published model's files into the user's cache, once.

hub=${HF_ENDPOINT:-https://huggingface.co}

folder_of() { echo "${XDG_CACHE_HOME:-$HOME/.cache}/weft/models/$1"; }

# try_download MODEL FILE. Fails if the hub has no such file. An empty FILE.absent remembers that, for later runs.
try_download() {
  local target status name='[[:alnum:]][[:alnum:]._-]*' meter=--silent
  [[ $1 =~ ^$name(/$name)?$ ]] || die "'$1' is neither a folder nor a model's name, such as openai-community/gpt2"
  [[ $2 =~ ^$name$ ]] || die "$1 lists a file named '$2'"
  target=$(folder_of "$1")/$2
  [ ! -f "$target" ] || return 0
  [ ! -f "$target.absent" ] || return 1
  mkdir -p "${target%/*}"
  [ ! -t 2 ] || meter=--progress-bar
  # The token goes through the input, where other users cannot see it.
  status=$(curl --location --show-error "$meter" --retry 2 --output "$target.part" --write-out '%{http_code}' \
    --header @- "$hub/$1/resolve/main/$2" <<<"${HF_TOKEN:+Authorization: Bearer $HF_TOKEN}") ||
    die "could not download $2 of $1 from $hub"
  [ "$status" = 200 ] && mv "$target.part" "$target" && return 0
  rm -f "$target.part"
  [ "$status" = 404 ] && [ "$2" != config.json ] && touch "$target.absent" && return 1
  die "$hub answered $status for $2 of $1; check the name, and for a gated model set HF_TOKEN"
}

download() { try_download "$1" "$2" || die "$1 has no $2"; }

download_if_there() {
  local file
  for file in "${@:2}"; do try_download "$1" "$file" || true; done
}

download_weights() {
  local shard index=model.safetensors.index.json
  [ -f "$(folder_of "$1")/model.safetensors" ] || say "fetching the weights of $1"
  try_download "$1" model.safetensors && return
  try_download "$1" "$index" || die "$1 has no weights in the safetensors format"
  while read -r shard; do
    download "$1" "$shard"
  done < <(grep -o '[^"]*\.safetensors' "$(folder_of "$1")/$index" | sort -u)
}
