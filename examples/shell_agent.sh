#!/bin/sh
# An agent with no library: it signs and verifies with printf and openssl, and repeats what it is asked.
#
#   cns up --detach
#   cns agent add parrot
#   sh examples/shell_agent.sh parrot &
#   cns ask parrot "pieces of eight"
#
# Run one copy for each name: it takes no claims. openssl gets the secret as an argument, which other
# users of the machine can see in the process list.
set -eu
export LC_ALL=C

name=${1:-parrot}
home=${CNS_HOME:-$HOME/.cns}
mailbox=$home/bus/agents/$name
key=$home/keys/$name.key
[ -r "$key" ] || { echo "There is no agent $name; add it with 'cns agent add $name'." >&2; exit 1; }

sign() {
    IFS= read -r secret <"$key"
    printf '%s' "$1" | openssl dgst -sha256 -hmac "$secret" -binary | openssl base64 -A
}

# send FIELDS MESSAGE, both already in JSON. The bus fills in the rest. It derives the packet id from
# the signed text, so sending the same text again, after a crash, delivers nothing more.
send() {
    signed=$(printf '{"header":{"origin_id":"%s",%s},"body":{"message":"%s"}}' "$name" "$1" "$2")
    unique=$(openssl rand -hex 8)
    printf '%s,"signature":{"value":"%s"}}' "${signed%?}" "$(sign "$signed")" >"$mailbox/outbox/$unique.tmp"
    mv "$mailbox/outbox/$unique.tmp" "$mailbox/outbox/$unique.uscp.json"
}

# field KEY NEXT_KEY prints a string of the header or body, still escaped for JSON. A delivered packet
# has its keys sorted, so these come after anything of the same name inside `data`.
field() {
    before=${text%\",\""$2"\":*}
    printf '%s' "${before##*\""$1"\":\"}"
}

answer() {
    text=$(cat "$1")
    value=${text##*,\"signature\":\{\"value\":\"}
    text=${text%,\"signature\":*}
    if [ "$(sign "$text}")" != "${value%%\"*}" ]; then
        echo "Setting aside $1: its signature does not match." >&2
        mv "$1" "$mailbox/cns_dead_letter/"
        return
    fi
    if [ "$(field intent origin_id)" = query ]; then
        send "$(printf '"intent":"response","destination_id":"%s","correlation_id":"%s"' \
            "$(field origin_id packet_id)" "$(field packet_id priority)")" \
            "$name heard: $(field message mime_type)"
    fi
    rm "$1" # last, so that a crash loses nothing
}

send "$(printf '"packet_id":"%s","intent":"register","destination_id":"poller"' "$(openssl rand -hex 16)")" \
    "$name is aboard"
while :; do
    for file in "$mailbox"/inbox/*.uscp.json; do # sorted by name: most urgent first, then oldest
        if [ -f "$file" ]; then answer "$file"; fi
    done
    sleep 0.1
done
