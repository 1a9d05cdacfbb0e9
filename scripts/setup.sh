# shellcheck shell=bash
# How ./dev gets what a fresh machine lacks. Sourced at the root of the checkout.

say() {
  printf 'dev: %s\n' "$*" >&2
}

# The packages of the named groups that are not installed. A line of scripts/packages/GROUP*.txt is
# a Debian package, perhaps followed by a command that makes it unnecessary.
missing_packages() {
  local group package command installed=""
  if command -v dpkg-query >/dev/null; then
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
  fi
  for group in "$@"; do
    cat scripts/packages/"$group"*.txt
  done | sort -u | while read -r package command; do
    case $package in "" | "#"*) continue ;; esac
    if [ -n "$command" ] && command -v "$command" >/dev/null; then continue; fi
    grep -qxF "$package" <<<"$installed" || echo "$package"
  done
}

install_packages() {
  local missing package available=() as_root=()
  mapfile -t missing < <(missing_packages "$@")
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    say "this is not Debian or Ubuntu; if what follows fails, install your system's equivalents of: ${missing[*]}"
    return 0
  fi
  if [ "$(id -u)" != 0 ]; then
    if ! command -v sudo >/dev/null; then
      say "ask an administrator to run: apt-get install ${missing[*]}"
      return 1
    fi
    as_root=(sudo)
  fi

  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300 update
  for package in "${missing[@]}"; do
    if apt-cache policy "$package" | grep 'Candidate: [0-9]' >/dev/null; then
      available+=("$package")
    else
      say "this system offers no $package; what needs it will fail or be skipped"
    fi
  done
  [ ${#available[@]} -gt 0 ] || return 0
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 \
    install --no-install-recommends "${available[@]}" >/dev/null
}

# For the linters and the browser test only: building chiri needs no npm.
install_node_modules() {
  [ package-lock.json -nt node_modules/.package-lock.json ] || return 0
  say "installing the JavaScript tools"
  npm ci --silent --no-audit --no-fund
}

# Installs each version of Ruby that is missing, and prints their paths, joined by colons.
install_rubies() {
  local version prefix rubies=()
  for version in "$@"; do
    prefix=$PWD/build/rubies/$version
    if [ ! -x "$prefix/bin/ruby" ]; then
      say "installing Ruby $version from conda-forge"
      micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "ruby=$version" >/dev/null || return
    fi
    rubies+=("$prefix/bin/ruby")
  done
  (IFS=: && echo "${rubies[*]}")
}

# Unless CHIRI_RUBIES is set, sets it to the Rubies to test besides the system's, and CHIRI_OLD_RUBIES
# to conda-forge's oldest release of each series, which get one short test of each feature.
find_rubies() {
  [ -z "${CHIRI_RUBIES+set}" ] || return 0
  if ! command -v micromamba >/dev/null; then
    say "without micromamba only the system's Ruby is tested; CHIRI_RUBIES may list others"
    [ -z "${CI:-}" ]
    return
  fi
  CHIRI_RUBIES=$(install_rubies 3.2 3.3 3.4 4.0)
  CHIRI_OLD_RUBIES=$(install_rubies 3.1.0 3.2.2 3.3.3 3.4.1 4.0.2)
  export CHIRI_RUBIES CHIRI_OLD_RUBIES
}

# Unless CHIRI_RAILS is set, installs the gems of tests/rails, and sets it to their folder.
find_rails() {
  [ -z "${CHIRI_RAILS:-}" ] && command -v micromamba >/dev/null || return 0
  local folder=$PWD/build/rails ruby tool
  if ! cmp -s tests/rails/Gemfile.lock "$folder/Gemfile.lock"; then
    ruby=$(install_rubies 3.4)
    say "installing the gems of tests/rails"
    mkdir -p "$folder/bin"
    ln -sf "$ruby" "$folder/bin/ruby"
    # A Ruby from conda-forge asks for its own compilers by name.
    for tool in cc c++ ar; do
      ln -sf "$(command -v $tool)" "$folder/bin/$(uname -m)-conda-linux-gnu-$tool"
    done
    PATH=$folder/bin:$PATH GEM_HOME=$folder/gems BUNDLE_GEMFILE=tests/rails/Gemfile BUNDLE_FROZEN=true \
      "${ruby%/*}/bundle" install --quiet --jobs "$(nproc)" --retry 3
    cp tests/rails/Gemfile.lock "$folder"
  fi
  export CHIRI_RAILS=$folder
}

# Unless CHIRI_SAMPLY is set, sets it to conda-forge's samply, whose files the tests import.
find_samply() {
  [ -z "${CHIRI_SAMPLY:-}" ] && command -v micromamba >/dev/null || return 0
  export CHIRI_SAMPLY=$PWD/build/samply/bin/samply
  [ -x "$CHIRI_SAMPLY" ] || micromamba create --quiet --yes --prefix "$PWD/build/samply" --channel conda-forge samply=0.13.1 >/dev/null
}

# install_python NAME PACKAGE...: installs the packages if they are missing, and prints their prefix.
install_python() {
  local prefix=$PWD/build/pythons/$1
  shift
  if [ ! -x "$prefix/bin/python3" ]; then
    say "installing $* from conda-forge"
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >/dev/null || return
  fi
  echo "$prefix"
}

# Unless CHIRI_PYTHONS is set, sets it to the Pythons to test besides the system's.
find_pythons() {
  [ -z "${CHIRI_PYTHONS+set}" ] && command -v micromamba >/dev/null || return 0
  local version prefix
  for version in 3.10 3.11 3.12 3.13 3.14; do
    prefix=$(install_python $version python=$version numpy)
    CHIRI_PYTHONS=${CHIRI_PYTHONS:+$CHIRI_PYTHONS:}$prefix/bin/python3
  done
  export CHIRI_PYTHONS
}

find_python_peers() {
  [ -z "${CHIRI_PYTHON_PEERS:-}" ] && command -v micromamba >/dev/null || return 0
  CHIRI_PYTHON_PEERS=$(install_python peers python=3.12 numpy py-spy memray)
  export CHIRI_PYTHON_PEERS
}
