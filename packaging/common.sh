# shellcheck shell=bash disable=SC2034
# Sourced by the scripts beside it: where things are, and what each ecosystem calls this platform.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
dist=${NOSTRAY_DIST:-$root/dist}
version=$(sed -n 's/^version = "\(.*\)".*/\1/p' "$root/Cargo.toml" | head -n 1)
licenses=("$root/LICENSE-APACHE" "$root/LICENSE-MIT")
mkdir -p "$dist"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

fail() {
    echo "packaging: $*" >&2
    exit 1
}

# The project's public address, which every package names and the Go modules' paths begin with. It may be empty.
repository=${NOSTRAY_REPOSITORY:-}
repository=${repository%/}
repository=${repository%.git}
[[ $repository =~ ^(https://[a-z0-9-]+(\.[a-z0-9-]+)+(/[A-Za-z0-9_][A-Za-z0-9._-]*)*)?$ ]] ||
    fail "NOSTRAY_REPOSITORY must look like https://HOST/OWNER/NAME, and is $NOSTRAY_REPOSITORY"
export NOSTRAY_REPOSITORY=$repository

# Sets $target, $npm_platform, $wheel_tags, $executable and $binary, which is $NOSTRAY_BIN or else built now.
# The Linux binary is static, so one file serves glibc and musl.
find_binary() {
    target=$(rustc -vV | sed -n 's/^host: //p')
    executable=nostray
    case $target in
        x86_64-*-linux-*) npm_platform=linux-x64 wheel_tags=manylinux_2_17_x86_64.musllinux_1_1_x86_64 ;;
        aarch64-*-linux-*) npm_platform=linux-arm64 wheel_tags=manylinux_2_17_aarch64.musllinux_1_1_aarch64 ;;
        x86_64-apple-darwin) npm_platform=darwin-x64 wheel_tags=macosx_10_12_x86_64 ;;
        aarch64-apple-darwin) npm_platform=darwin-arm64 wheel_tags=macosx_11_0_arm64 ;;
        x86_64-pc-windows-*) npm_platform=win32-x64 wheel_tags=win_amd64 executable=nostray.exe ;;
        aarch64-pc-windows-*) npm_platform=win32-arm64 wheel_tags=win_arm64 executable=nostray.exe ;;
        *) fail "there is no binary package for $target; use cargo install" ;;
    esac

    if [ -n "${NOSTRAY_BIN:-}" ]; then
        binary=$NOSTRAY_BIN
    elif [[ $target == *-linux-* ]]; then
        binary=$("$root/scripts/build-static")
    elif [[ $target == *-windows-* ]]; then
        # With the C runtime linked in, the binary needs no Visual C++ redistributable.
        RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static" cargo build \
            --manifest-path "$root/Cargo.toml" --release --locked --package nostray-cli --target "$target"
        binary=${CARGO_TARGET_DIR:-$root/target}/$target/release/$executable
        ! grep -qi 'vcruntime[0-9_]*\.dll' "$binary" || fail "$binary needs the Visual C++ runtime"
    else
        cargo build --manifest-path "$root/Cargo.toml" --release --locked --package nostray-cli
        binary=${CARGO_TARGET_DIR:-$root/target}/release/$executable
    fi
    [ "$("$binary" --version)" = "nostray $version" ] || fail "$binary is not nostray $version"
}

# Sets $python to that of an environment with the tools in requirements.txt, which is made on first use.
find_python() {
    local tools=$root/.tools/packaging wanted=$root/packaging/requirements.txt
    if ! cmp -s "$wanted" "$tools/requirements.txt"; then
        "${PYTHON:-python3}" -m venv --clear "$tools"
    fi
    python=$tools/bin/python
    [ -d "$tools/bin" ] || python=$tools/Scripts/python.exe
    if [ ! -e "$tools/requirements.txt" ]; then
        "$python" -m pip install --quiet --disable-pip-version-check --requirement "$wanted" >&2
        cp "$wanted" "$tools/requirements.txt"
    fi
}

# Writes the man pages and the completions under $1/share, laid out as in /usr/local.
write_manuals() {
    local share=$1/share
    mkdir -p "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
    "$binary" man "$share/man/man1"
    "$binary" completions bash >"$share/bash-completion/completions/nostray"
    "$binary" completions zsh >"$share/zsh/site-functions/_nostray"
    "$binary" completions fish >"$share/fish/vendor_completions.d/nostray.fish"
}
