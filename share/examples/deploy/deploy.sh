#!/usr/bin/env -S scope-run deploy --again -- /bin/sh -e
# usage: deploy.sh ARCHIVE
# Unpacks a release, points `current` at it, and runs its check. If that fails, the link goes back.
# shellcheck shell=sh disable=SC2016
release=releases/$SAGABOX_STARTED

# The archive is on stdin, so a resume notices if it has been rebuilt meanwhile.
scope-run unpack --undo 'rm -rf "$1"' \
    --shell 'rm -rf "$1"; mkdir -p "$1"; tar -xz -C "$1"' -- "$release" <"$1"
before=$(scope-run before --shell 'readlink current || true')
scope-run switch --undo 'if [ "$2" ]; then ln -sfn "$2" current; else rm -f current; fi' \
    --shell 'ln -sfn "$1" current' -- "$release" "$before"
scope-run check -- sh current/check
