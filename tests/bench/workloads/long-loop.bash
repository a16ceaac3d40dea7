# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# One instance's loop of compensable steps, which a fault then undoes. Linear is a ratio of 1.
size=100000 baseline=10000 runs=1

prepare() {
    cat >loop.flow <<'END'
flow loop
worker steps node worker.mjs
receive items = items
scope all long-running
    for item in $items
        run steps reserve < $item
        undo steps release < $item
    end
    throw enough
catch
    compensate
end
END
    cp "$bench/worker.mjs" .
    seq "$n" | jq -cs . | mbox-put -q -t items
}

work() {
    measured scope-run loop.flow
}

verify() {
    expect steps "$(<counts)" "$n 0 0 0 $n"
    mv runner-peak peak.scope-run
}
