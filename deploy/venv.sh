# Sourced by deploy/cns and deploy/test.
#
# ensure_venv DIR INPUTS ARGS... makes the virtual environment DIR and runs `uv pip install ARGS` in it, on
# first use and whenever one of the files INPUTS (a list of paths below the checkout) has changed.
# Set PYTHON to choose the interpreter.

root=$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "$0")")/.." && pwd)

ensure_venv() {
    venv=$1
    # shellcheck disable=SC2086  # INPUTS holds several paths and patterns
    stamp="$root $(cd "$root" && cat $2 | cksum)"
    shift 2
    if [ -x "$venv/bin/python" ] && [ "$(cat "$venv/ready" 2>/dev/null)" = "$stamp" ]; then
        return
    fi
    if ! command -v "${PYTHON:-python3}" >/dev/null; then
        echo "CNS Bridge needs Python 3.11 or later; install it, or name it in PYTHON." >&2
        exit 1
    fi
    "${PYTHON:-python3}" "$root/deploy/make_venv.py" "$venv" make "$stamp" "$@" </dev/null >&2 || exit 1
}
