# shellcheck shell=sh
# Sourced from this folder. Installs what the examples import. They are not tested on Windows.

if [ "${OS:-}" != Windows_NT ] && ! cmp -s package-lock.json node_modules/.installed-lock; then
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
    # On Linux node-pty is compiled. The headers that came with Node save a download.
    prefix=$(node -p 'path.join(process.execPath, "../..")')
    [ -e "$prefix/include/node/node.h" ] || prefix=
    npm_config_nodedir=$prefix npm rebuild node-pty --loglevel=error
    ln -s ../.. node_modules/nostray
    cp package-lock.json node_modules/.installed-lock
fi
