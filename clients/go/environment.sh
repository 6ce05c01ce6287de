# Sourced from this folder by the scripts that need Go: finds it, and keeps its caches inside the
# checkout. Where Go is not installed but a conda client is, it is fetched from conda-forge.

tools=$(cd ../.. && pwd)/.tools
if ! command -v go >/dev/null; then
    # The mark tells a finished download from one that was interrupted.
    if [ ! -e "$tools/go/installed" ] && conda=$(command -v micromamba || command -v mamba || command -v conda); then
        rm -rf "$tools/go"
        "$conda" create --yes --quiet --prefix "$tools/go" --channel conda-forge go-nocgo >&2 && touch "$tools/go/installed"
    fi
    [ ! -e "$tools/go/installed" ] || PATH=$PATH:$tools/go/bin
fi
if ! command -v go >/dev/null; then
    if [ "${CI:-}" = true ]; then
        echo "clients/go: Go is not installed, and CI skips nothing" >&2
        exit 1
    fi
    echo "clients/go: skipped: Go is not installed, and micromamba, mamba or conda could not fetch it"
    exit 0
fi
GOCACHE=${GOCACHE:-$tools/go-cache}
export GOCACHE CGO_ENABLED=0 GOTOOLCHAIN=local GOPROXY=off
