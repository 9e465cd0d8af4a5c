# shellcheck shell=bash
# What the scripts in this directory share.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

die() {
    echo "error: $*" >&2
    exit 2
}

need() {
    local program
    for program; do
        command -v "$program" > /dev/null || die "this script needs $program on PATH"
    done
}

# The binary that $SANDPROOF names, else this checkout's.
sandproof() {
    if [[ -n ${SANDPROOF:-} ]]; then
        command "$SANDPROOF" "$@"
    else
        cargo run --quiet --locked --manifest-path "$project/Cargo.toml" -- "$@"
    fi
}

# The gravest of some exit codes, in sandproof's order. A crash counts as "could not tell".
gravest() {
    case " $* " in
        *" 2 "*) echo 2 ;;
        *" 1 "*) echo 1 ;;
        *[1-9]*) echo 3 ;;
        *) echo 0 ;;
    esac
}

# The shipped hosts that have an ability: protocol, terminal or hooks.
hosts_with() {
    sandproof list | sed -n '/^Hosts$/,/^$/p' | awk -v ability="$1" '$0 ~ "  ([a-z]+ )*" ability "( [a-z]+)*$" { print $1 }'
}

# "HOST SCENARIO" for each recommended scenario. Our launcher stands in for a host whose flags make no reviewer.
recommended() {
    local file host
    for file in "$project"/scenarios/*.toml; do
        echo "$(sed -n 's/^host = "\(.*\)"$/\1/p' "$file") $(basename "$file" .toml)"
    done
    for file in "$project"/scenarios/hosts/*.toml; do
        host=$(basename "$file" .toml)
        [[ -f $project/scenarios/$host-read-only.toml ]] || echo "$host launch-$host-read-only"
    done
}
