# shellcheck shell=bash
# As serve, on a box in PostgreSQL.

postgres_box
like serve
