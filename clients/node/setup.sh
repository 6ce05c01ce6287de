# shellcheck shell=sh
# Sourced from this folder by whatever needs its tools. Installs them, or ends the script if there is no Node.

if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
    if [ "${CI:-}" = true ]; then
        echo "clients/node: node and npm are required in CI" >&2
        exit 1
    fi
    echo "clients/node: skipped, as node or npm is not installed"
    exit 0
fi

if ! cmp -s package-lock.json node_modules/.installed-lock; then
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
    cp package-lock.json node_modules/.installed-lock
fi
PATH=$PWD/node_modules/.bin:$PATH
