# Sourced by `test` and `lint`: makes the virtual environment and names its interpreter in $python.
# PYTHON chooses the interpreter that it is made from.

skip() {
    if [ "${CI:-}" = true ]; then
        echo "clients/python: $1, and CI skips nothing" >&2
        exit 1
    fi
    echo "clients/python: skipped: $1"
    exit 0
}

base=${PYTHON:-$(command -v python3 || command -v python || true)}
[ -n "$base" ] || skip "Python is not installed"
"$base" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    skip "the pinned tools need Python 3.10 or later"
"$base" -c 'import ensurepip, venv' 2>/dev/null || skip "Python's venv module is not installed"

venv=$(cd ../.. && pwd)/.tools/python
wanted=$("$base" -V && pwd && cat requirements-*.txt pyproject.toml)
find_python() {
    python=$venv/bin/python
    [ -e "$python" ] || python=$venv/Scripts/python.exe
}
find_python
if [ "$(cat "$venv/installed" 2>/dev/null)" != "$wanted" ]; then
    "$base" -m venv --clear "$venv"
    find_python
    "$python" -m pip install --quiet --requirement requirements-dev.txt --editable .
    "$python" -m pip install --quiet --no-warn-conflicts --requirement requirements-oldest.txt --target "$venv/oldest"
    "$python" -m pip download --quiet --requirement requirements-mcp-server.txt --dest "$venv/wheels"
    printf '%s\n' "$wanted" >"$venv/installed"
fi
