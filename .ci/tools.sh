# shellcheck shell=bash
# Installs the tools of the tests, the linters and the benchmark. Those from PyPI and npm go to target/tools.
tools=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/target/tools
export PATH=$tools/venv/bin:$tools/node_modules/.bin:$PATH
export PYTHONDONTWRITEBYTECODE=1

# Each argument is COMMAND or COMMAND:DEBIAN_PACKAGE.
need_debian() {
    local missing=() tool sudo=()
    for tool in "$@"; do
        type -P "${tool%%:*}" >/dev/null || missing+=("${tool##*:}")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

need_python_tools() {
    [ -x "$tools/venv/bin/uvicorn" ] && return
    python3 -m venv "$tools/venv"
    "$tools/venv/bin/pip" install --quiet --disable-pip-version-check mypy==2.5.0 pytest==9.2.0 pytest-xdist==3.9.0 ruff==0.17.8 uvicorn==0.58.0
}

need_node_tools() {
    [ -x "$tools/node_modules/.bin/concurrently" ] && return
    npm install --silent --prefix "$tools" typescript@5.9.3 @biomejs/biome@2.6.11 jest@29.7.0 vitest@3.2.4 vite@6.4.1 tsx@4.23.18 concurrently@9.2.1
}

# Debian has no pwsh, so where it is missing it comes from conda-forge.
need_powershell() {
    PATH=$PATH:$tools/powershell/bin
    type -P pwsh >/dev/null || micromamba create --quiet --yes --prefix "$tools/powershell" --channel conda-forge powershell
}

# The rig, and every client version that the tests name.
need_rig() {
    need_debian zsh less tmux bwrap:bubblewrap socat ip:iproute2 unshare:util-linux npm
    need_python_tools
    PYTHONPATH=$tools/../../tests/client python -c '
import rig, support
older = [*support.OLD_CLIENTS, *support.STRICT_CLIENTS, *support.AROUND_EXEC_FORM]
for version in [rig.PINNED, support.FIRST_WITH_MODULES, support.TOO_OLD, *older]:
    rig.client(version)'
}

# Runs a command in a network namespace that has loopback alone.
without_network() {
    local flags=-rn
    ((EUID != 0)) || flags=-n
    RIG_ISOLATED=1 unshare "$flags" sh -c 'ip link set lo up && exec "$@"' sh "$@"
}

# Installs packages from conda-forge in target/tools/NAME. Usage: need_conda NAME PACKAGE...
need_conda() {
    local prefix=$tools/$1 package
    shift
    for package in "$@"; do
        compgen -G "$prefix/conda-meta/${package/=/-}-*.json" >/dev/null && continue
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@"
        return
    done
}

# A Rust toolchain for macOS and Windows, in target/tools/cross.
need_cross_rust() {
    need_conda cross {rust,rust-src,rust-std-aarch64-apple-darwin,rust-std-x86_64-pc-windows-msvc}=1.96.0
}
