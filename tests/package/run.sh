#!/usr/bin/env bash
# From an empty folder, gets weft in one way, links it into a program and into a shared object, and trains with both.
#   run.sh find_package|pkg_config|fetch_content|deb|as_torch|distributed BUILD_DIR      with CMAKE, CXX and CXXFLAGS set
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
route=$1 build=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

if [[ $route != @(fetch_content|deb) ]]; then
  "$CMAKE" --install "$build" --prefix "$work/installed"
  mv installed moved
fi

case $route in
find_package)
  "$CMAKE" -S "$here" -B . -DCMAKE_PREFIX_PATH="$work/moved"
  "$CMAKE" --build .
  ;;
fetch_content)
  # The repository holds the sources as they are now, committed or not.
  git init --quiet --bare --initial-branch=main weft.git
  git -C "$here/../.." ls-files -z --cached --others --exclude-standard |
    git -C "$here/../.." --git-dir="$work/weft.git" --work-tree=. update-index --add --remove -z --stdin
  git -C "$here/../.." --git-dir="$work/weft.git" --work-tree=. -c user.name=test -c user.email= commit --quiet --message=Sources
  "$CMAKE" -S "$here" -B . -DWEFT_GIT_URL="file://$work/weft.git"
  "$CMAKE" --build . --parallel 2
  ;;
deb)
  command -v dpkg-deb >/dev/null || exit 77
  "$(dirname "$CMAKE")/cpack" --config "$build/CPackConfig.cmake" -B "$work"
  dpkg-checkbuilddeps -d "$(dpkg-deb --field libweft-dev_*.deb Depends)" /dev/null
  dpkg-deb --field libweft-dev_*.deb Depends | grep -q 'zlib1g-dev'
  dpkg-deb --extract libweft-dev_*.deb root
  "$CMAKE" -S "$here" -B . -DCMAKE_PREFIX_PATH="$work/root/usr"
  "$CMAKE" --build .
  ;;
as_torch)
  if "$CMAKE" -S "$here/libtorch_user" -B by_accident -DCMAKE_PREFIX_PATH="$work/moved" >/dev/null 2>&1 &&
    grep -q "Torch_DIR.*$work" by_accident/CMakeCache.txt; then
    echo "weft was found in libtorch's place without being asked for" >&2
    exit 1
  fi
  torch_dir=$(dirname "$(find "$work/moved" -name TorchConfig.cmake)")
  if "$CMAKE" -S "$here/libtorch_user" -B unnamed -DTorch_DIR="$torch_dir" >unnamed.log 2>&1; then
    echo "a project that pins another version was configured without a word" >&2
    exit 1
  fi
  grep -F -- -DWEFT_TORCH_VERSION=1.13.1 unnamed.log
  "$CMAKE" -S "$here/libtorch_user" -B . -DTorch_DIR="$torch_dir" -DWEFT_TORCH_VERSION=1.13.1
  "$CMAKE" --build .
  ./train
  exit
  ;;
distributed)
  "$CMAKE" -S "$here/distributed_user" -B . -DCMAKE_PREFIX_PATH="$work/moved"
  "$CMAKE" --build .
  "$here/../distributed/launch.sh" 2 ./sum
  PKG_CONFIG_PATH=$(dirname "$(find "$work/moved" -name weft.pc)")
  export PKG_CONFIG_PATH
  read -ra link <<<"$CXX $CXXFLAGS CMakeFiles/sum.dir/sum.cpp.o $(pkg-config --libs weft-distributed)"
  "${link[@]}" -o by_pkg_config
  "$here/../distributed/launch.sh" 2 ./by_pkg_config
  exit
  ;;
pkg_config)
  PKG_CONFIG_PATH=$(dirname "$(find "$work/moved" -name weft.pc)")
  export PKG_CONFIG_PATH
  test -f "$(pkg-config --variable=libdir weft)/libweft.a"
  read -ra compile <<<"$CXX $CXXFLAGS -std=c++20 $(pkg-config --cflags weft)"
  read -ra libraries <<<"$(pkg-config --libs weft)"
  "${compile[@]}" -fPIC -c "$here/compute.cpp" "$here/main.cpp"
  "${compile[@]}" main.o compute.o "${libraries[@]}" -o direct
  # With the whole archive, every object in it must be position-independent, and Libs must satisfy them all.
  "${compile[@]}" -shared compute.o -Wl,--whole-archive "${libraries[@]}" -Wl,--no-whole-archive,--no-undefined \
    -o libplugin.so
  "${compile[@]}" main.o "$work/libplugin.so" -o through_plugin
  ;;
*)
  echo "unknown route '$route'" >&2
  exit 2
  ;;
esac

./direct
./through_plugin
