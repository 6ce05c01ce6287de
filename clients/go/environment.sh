# Sourced by `test` and `lint`: finds Go, and keeps its caches inside the checkout.

if ! command -v go >/dev/null; then
    if [ "${CI:-}" = true ]; then
        echo "clients/go: Go is not installed, and CI skips nothing" >&2
        exit 1
    fi
    echo "clients/go: skipped: Go is not installed"
    exit 0
fi
GOCACHE=${GOCACHE:-$(cd ../.. && pwd)/.tools/go-cache}
export GOCACHE CGO_ENABLED=0 GOTOOLCHAIN=local GOPROXY=off
