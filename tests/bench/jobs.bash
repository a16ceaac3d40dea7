# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR
# For the workloads that use a box as a job queue. A job is a line of 200 bytes, and is worked off by
# a flow of one step in a Node.js worker. With `keys`, that flow is a convoy over so many keys.
. "$bench/lines.bash"
keys='' put_options=()

prepare_jobs() {
    local by=${keys:+.id}
    ((keys == 0 || keys >= n)) || by+=" % $keys"
    make_lines "$n" >lines
    cp "$bench/jobs.mjs" .
    cat >jobs.flow <<END
flow jobs
worker steps node jobs.mjs

receive job = job${by:+ by $by}
run steps count
END
    scope-run --declare jobs.flow
}

add_jobs() {
    measured mbox-put -q -t job --split lines "${put_options[@]}" lines
}

prepare_added_jobs() {
    prepare_jobs
    mbox-put -q -t job --split lines lines
}

work_jobs() {
    measured scope-run -q jobs 2>log || die "$name: $(tail -n 3 log)"
}

# The worker has listed the ids that it saw, in order.
verify_worked() {
    sort seen | cmp - <(cut -c 7-16 lines)
    [[ -z $keys ]] ||
        awk -v keys="$keys" '$1 < last[$1 % keys] { exit 1 } { last[$1 % keys] = $1 }' seen ||
        die "$name: a key's jobs are out of order"
    expect 'jobs completed' "$(mbox-ls instances --json | grep -c '"state":"completed"')" "$n"
    mv runner-peak peak.scope-run
}

verify_added() {
    scope-run -q jobs
    verify_worked
    rm peak.scope-run
}
