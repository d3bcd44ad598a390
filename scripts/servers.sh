#!/usr/bin/env bash
# What the scripts that start servers for tests have in common.

fail() {
    echo "error: $1" >&2
    exit 1
}

# fetch_jars POM FOLDER NAME
fetch_jars() {
    cmp -s "$1" "$2/pom.xml" && return
    command -v mvn >/dev/null || fail "fetching $3 needs Maven; install version 3.10"
    echo "Fetching $3" >&2
    rm -rf "$2"
    mvn --batch-mode --quiet --file "$1" dependency:copy-dependencies -DoutputDirectory="$2" >&2
    cp "$1" "$2/pom.xml"
}

is_listening() {
    (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# Gives the first of three free ports, below the range that the system hands to clients.
free_ports() {
    local port=$((20000 + RANDOM % 10000))
    while is_listening $port || is_listening $((port + 1)) || is_listening $((port + 2)); do
        port=$((port + 3))
    done
    echo $port
}
