#!/usr/bin/env bats
# What a variable costs on disk as it changes, and that its earlier values stay right.
# shellcheck disable=SC2016

load ../lib/flow

stashed_bytes() {
    local sql='SELECT sum(length(data)) FROM stash'
    if [[ $SAGABOX == *://* ]]; then
        PGOPTIONS=-csearch_path=sagabox psql -qAtX "$SAGABOX" -c "$sql"
    else
        sqlite3 box/journal.db "$sql"
    fi
}

@test "variables that grow at either end take about their size on disk" {
    flow <<'END'
set forward = []
set backward = []
while length($forward) < 61
    receive r = item by .of = 1
    set forward = $forward ++ [$r]
    set backward = [$r] ++ $backward
end
run note $forward[0].n $forward[60].n $backward[0].n ${length($backward)}
END
    put '{}'
    scope-run f.flow
    seq 60 | sed "s/.*/{\"of\":1,\"n\":&,\"pad\":\"$(printf %0200d 0)\"}/" >items
    mbox-put -q -t item --split lines items
    scope-run
    (($(stashed_bytes) < 3 * $(wc -c <items)))
    put '{"of":1,"n":61}' item
    scope-run
    assert_did '1 61 61 61'
    mbox-ctl verify
}

@test "a copy, and what an undo holds, keep their own values when a variable grows" {
    flow <<'END'
set a = $m.items ++ [0]
run note first
undo note undo ${length($a)} $a[-1]
set b = $a
set a = $a ++ ["a"]
set b = $b ++ ["b", "c"]
delay 1h
run note ${length($a)} $a[-1] ${length($b)} $b[-2]
set a = [1] ++ $m.items
set b = null
delay 1h
END
    put "{\"items\":[$(seq -s, 400)]}"
    scope-run f.flow
    SAGABOX_CLOCK=+90m scope-run
    SAGABOX_CLOCK=+3h scope-run
    compensate f/1
    assert_did first '402 a 403 b' 'undo 401 0'
}

@test "arrays and texts that are appended to over several runs are right, and so are their copies" {
    flow <<'END'
set list = $m.items
set text = $m.text
set blank = $m.blank
for pass in [1, 2, 3]
    delay 1h
    set list = $list ++ [$pass] ++ []
    set text = $text ++ $pass
    run true
    set text = $text ++ "" ++ ";"
    set blank = $blank ++ [$pass]
    set copy = $list
    set list = $list ++ ["list"]
    set copy = $copy ++ ["copy"]
    run note $pass
    undo note undo ${length($list)} $list[-2] $copy[-1] ${length($text)}
    scope failing long-running
        scope attempt atomic
            set list = $list ++ ["lost"]
            set text = $text ++ "lost"
            throw no
        end
    catch
    end
end
set list = $list ++ $list
set list = $list ++ [length($list)]
publish result {list: $list, copy: $copy, text: $text, blank: $blank}
END
    local items text
    items=$(seq -s, 400) text=$(printf %0600d 0)
    put "{\"items\":[ $items ],\"text\":\"$text\",\"blank\":[${text//0/ }]}"
    scope-run f.flow
    for minutes in 90 180 270; do SAGABOX_CLOCK=+${minutes}m scope-run -q; done
    items+=',1,"list",2,"list",3'
    assert_equal "$(mbox-sub results -t result --ack --body)" \
        "{\"list\":[$items,\"list\",$items,\"list\",812],\"copy\":[$items,\"copy\"],\"text\":\"${text}1;2;3;\",\"blank\":[1,2,3]}"
    compensate f/1
    assert_did 1 2 3 'undo 406 3 copy 606' 'undo 404 2 copy 604' 'undo 402 1 copy 602'
    mbox-ctl verify
}

@test "a variable cannot be appended to past the limit" {
    flow <<'END'
set text = $m.text
while true
    set text = $text ++ $m.text
end
END
    put "{\"text\":\"$(printf %0600d 0)\"}"
    SAGABOX_LIMITS=parsed=4k run -1 scope-run f.flow
    assert_output --regexp 'expression: line 5: [$]text [+][+] [$]m.text: .*parsed'
}

@test "a loop can index a large array, and a large object" {
    flow <<'END'
set i = 0
set sum = 0
while $i < length($m.items)
    set sum = $sum + $m.items[$i] + $m.names["k" ++ $m.items[-1 - $i]]
    set i = $i + 1
end
run note $sum ${$m.items[400] // "none"} ${$m.names.absent // "none"}
END
    put "$(seq 400 | jq -cs '{items: ., names: (map({key: "k\(.)", value: .}) | from_entries)}')"
    scope-run f.flow
    assert_did '160400 none none'
}
