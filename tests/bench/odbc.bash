# shellcheck shell=bash disable=SC2034,SC2154
# For the workloads that compare MariaDB through ODBC with a bare client.
use_database mariadb
baseline='' yardstick=bare-odbc
cc -O2 -D_GNU_SOURCE -o "$scratch/bare-odbc" "$bench/bare-odbc.c" -lodbc

# Each of its runs has a table that is made beforehand, so that only its work is timed.
bare_runs=0
for ((i = 1; i <= runs; i++)); do
    sql "CREATE TABLE bare$i (id BIGINT PRIMARY KEY, payload TEXT)"
done

# bare_odbc ARG...
bare_odbc() {
    "$scratch/bare-odbc" "${db#odbc:}" "bare$((++bare_runs))" "$@"
}
