#!/bin/sh
# Makes the namespace and Pinion's search attributes. Running it again changes nothing.
set -eu

export TEMPORAL_NAMESPACE="${TEMPORAL_NAMESPACE:-default}"
temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
	temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 720h

set --
for name in Project Environment Target Revision Outcome; do
	set -- "$@" --name "Pinion$name" --type Keyword
done
# The server takes some seconds to learn of a new namespace.
tries=30
until temporal operator search-attribute create "$@"; do
	[ $((tries -= 1)) -gt 0 ] || exit 1
	sleep 1
done
