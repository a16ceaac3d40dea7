# shellcheck shell=bash disable=SC2034,SC2154
# For the workloads that empty a table into the box.
. "$bench/servers.bash"
size=100000 baseline=10000

# fill_table NAME COUNT
fill_table() {
    sql "INSERT INTO $1 WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $2)
        SELECT i, '$(printf %0170d 0)' FROM n"
}

prepare() {
    mbox-sub order --declare
    empty_table
    fill_table t "$n"
}

work() {
    measured mbox-put -q -t order --from "$db" --sql 'SELECT * FROM t' --key-from .id \
        --after 'DELETE FROM t WHERE id = :id'
}

verify() {
    expect messages "$(mbox-sub order --peek --body | wc -l)" "$n"
    expect 'rows left' "$(sql 'SELECT count(*) FROM t')" 0
}
