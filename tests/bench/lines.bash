# shellcheck shell=bash
# For the workloads that move lines.

# make_lines COUNT: distinct JSON lines, of 200 bytes with their newlines.
make_lines() {
    awk -v count="$1" 'BEGIN {
        for (i = 1; i <= count; i++) {
            printf "{\"id\":%10d,\"type\":\"order.created\",\"payload\":\"", i
            for (j = 0; j < 29; j++) printf "%05x", int(rand() * 1048576)
            print "x\"}"
        }
    }' | tr ' ' 1
}
