#!/usr/bin/env bats
# scope-run --check: what the flow language accepts, and how it explains what it does not.
# shellcheck disable=SC2016,SC2154 # a $ in a flow is the flow's own; `run` sets $stderr

load ../lib/helper

# flow LINE...: writes t.flow, with these lines from line 4 on.
flow() {
    printf '%s\n' 'flow t' 'port out' 'receive m = order' "$@" >t.flow
}

# bare LINE...: writes t.flow with just these lines.
bare() {
    printf '%s\n' "$@" >t.flow
}

accepted() {
    run -0 --separate-stderr scope-run --check t.flow
    assert_output ''
    assert_equal "$stderr" ''
}

# assert_places SEVERITY 'LINE:COLUMN...': there are diagnostics at these places, and no others.
assert_places() {
    local places
    places=$(sed -n "s/^t\.flow:\([0-9]*:[0-9]*\): $1: .*/\1/p" <<<"$stderr" | xargs)
    [[ $places == "$2" ]] || fail "expected $1 at $2, got: $stderr"
}

# refused 'LINE:COLUMN...' TEXT...: exactly these errors, which say these things.
refused() {
    local text
    run -65 --separate-stderr scope-run --check t.flow
    assert_output ''
    assert_places error "$1"
    for text in "${@:2}"; do
        assert_stderr "$text"
    done
}

warned() {
    run -0 --separate-stderr scope-run --check t.flow
    assert_places warning "$1"
    assert_stderr "$2"
}

@test "every statement of the language is accepted, and no box is made" {
    cat >t.flow <<'EOF'
#!/usr/bin/env scope-run
flow everything --timeout=3d   # a comment
port out file:out/{."Unit Price" // "no # price"}.json --retry 5 -t a --where '.n > 1'
database books sqlite:books.db

scope all long-running --timeout 2d
    receive m = order by [.shop, .customer] where .total > 0 and @file ~ "*.csv"
    run --retry 3 --retry-delay=1s --once r = ./a.sh $m.id "$m@file" x${$m.id + 1}y < $m
    undo --retry 1 shell 'echo "$1" | wc' $r.ref
    shell s = 'echo one
               echo two'
    undo send {id: $m.id, # why
               s: $s} to out
    run pool job a#b \
        $m.items[0].sku $m."Unit Price" '$x | y' \$z ""
    undo --in-doubt pool unjob
    ask a = $m to later
    undo sql books 'delete from t where id = :id' with {id: $m.id}
    sql rows = books 'select 1'
    send $rows to out acked with {a: $a}
    publish order.seen $m with {n: 1}
    for -j 4 item in $m.items
        call c = other $item
        start other $c
    end
    parallel
    branch
        delay 5s
    branch
        delay until next("23:30")
    end
    listen
    on receive n = order by [.shop, .customer]
        suspend $n
    on receive n = note by .id = $m.id where .n > $m.n
        terminate "noted"
    on delay 1h
        hold
    end
    while $m.again
        if $m.a
            throw odd "so odd"
        elif $m.b
            return $m
        else
            log "neither"
        end
    end
catch odd timeout
    compensate
    throw
catch
    compensate all
    log $error.message
end
port later
worker pool ./pool.py --fast
compensation
    compensate all
EOF
    accepted
    [[ ! -e $SAGABOX ]]
}

@test "the flows in the manual are accepted" {
    awk '/^flow / { file = $2 ".flow" } /^\.Ed/ { file = "" } file { print >file }' \
        "$ROOT/man/sagabox-flow.5"
    [[ -s order.flow && -s batch.flow ]]
    run -0 scope-run --check ./*.flow
    assert_output ''
}

@test "an error gives the place, the line, a caret and the remedy" {
    flow '  send $m to otu'
    refused 4:14
    assert_equal "$stderr" "t.flow:4:14: error: unknown port 'otu'
  send \$m to otu
             ^
help: did you mean 'out'?"
}

@test "the caret lines up after tabs, accents and wide characters" {
    flow $'\tsend\t"é日本" to nowhere'
    LC_ALL=C refused 4:16 $'\n\t    \t           ^\n'
}

@test "a long line is shown in part, and control characters not at all" {
    flow "run echo $(printf 'x%.0s' {1..5000})"$' \e[2J |'
    refused 4:5016 $'\n...xxx' '?[2J |'
    ((${#stderr} < 600))
}

@test "a BOM, CRLF and a missing last newline change nothing" {
    flow "run echo \\" ' a' 'set x = {a: 1,' ' b: 2}' 'send $x to nowhere'
    refused 8:12
    local expected=$stderr
    { printf '\xEF\xBB\xBF' && sed 's/$/\r/' t.flow | head -c -2; } >saved
    mv saved t.flow
    refused 8:12
    assert_equal "$stderr" "$expected"
}

@test "UTF-16, NULs, lone carriage returns and empty files are named as such" {
    printf 'flow t\n' | iconv -t UTF-16 >t.flow
    refused 1:1 'is UTF-16'
    printf 'flow t\n' | iconv -t UTF-16LE >t.flow
    refused 1:1 'is UTF-16'
    printf 'flow t\nlog \0\n' >t.flow
    refused 2:5 'NUL byte'
    printf 'flow t\rreceive m\r' >t.flow
    refused 1:7 'carriage return'
    : >t.flow
    refused 1:1 'there is no flow here'
}

@test "a file that is no flow gets one error" {
    bare '{' '"a": 1' '}'
    refused 1:1 "write 'flow NAME'"
    bare 'receive m = order' 'log $m'
    refused 1:1 "write 'flow NAME'"
}

@test "misspelt statements, options, kinds, variables and scopes are guessed" {
    flow 'scpoe a' 'log 1' 'end'
    refused 4:1 "did you mean 'scope'?"
    flow 'run --retyr 3 true'
    refused 4:5 "did you mean '--retry'?"
    flow 'scope a atomc' 'compensation' 'end'
    refused 4:9 "did you mean 'atomic'?"
    flow 'set total = 1' 'log $totl'
    refused 5:5 "did you mean '\$total'?"
    flow 'scope booking atomic' 'end' 'compensation' 'compensate boking'
    refused 7:12 "did you mean 'booking'?"
}

@test "habits from other languages are translated" {
    flow 'if true' 'sleep 5s' 'fi' 'x = 1' 'log $x'
    refused '5:1 6:1 7:1' "did you mean 'delay'?" "did you mean 'end'?" "write 'set x = ...'"
    flow 'set $x = 1' 'run LANG=C sort' 'run ls $HOME'
    refused '4:5 5:5 6:8' 'has no $' 'run env LANG=VALUE' 'env("HOME")'
    flow 'if $m.a = 1' './pay.sh now' 'end'
    refused '4:9 5:1' "write '=='" "write 'run ./pay.sh'"
}

@test "one run reports several errors in order, and none that follows from another" {
    flow 'send $m to nowhere' 'run --retry lots x = ./a' 'undo ./b $x' 'set y = {a: ,' ' b: 2}' \
        'log $y' 'log $z' 'log $z' 'send $m out'
    refused '4:12 5:13 7:13 10:5 12:9' "expected 'to', found 'out'"
}

@test "a flood of errors is cut short" {
    flow
    yes 'nonsense here' | head -n 1000 >>t.flow
    refused "$(seq -f '%g:1' 4 53 | xargs)" 'stopped after 50 errors'
}

@test "an unclosed block is reported where it opened, going by indentation" {
    flow 'scope a' '  log 1'
    refused 4:1 "this 'scope' is never closed"
    flow 'scope a' '  if true' '    log 1' 'end' 'log 2'
    refused 5:3 "this 'if' is never closed"
    flow 'scope a' '  while true' '    log 1' 'catch' '  log $error' 'end'
    refused 5:3 "this 'while' is never closed"
}

@test "an unclosed quote or bracket is reported where it opened" {
    flow "run echo it's" 'log 1' "shell 'true'"
    refused 4:12 "this ' is never closed"
    flow 'set x = {a: 1,' '  b: 2' 'log $x'
    refused 4:9 'this { is never closed'
    flow 'run echo ${$m.id'
    refused 4:11 'this { is never closed'
}

@test "clauses stand only in their own blocks" {
    flow 'else' 'log 1' 'end'
    refused 4:1 "only directly in an 'if'"
    flow 'end'
    refused 4:1 'closes nothing'
    flow 'if true' 'else' 'elif true' 'end'
    refused 6:1 "cannot follow the 'else' of line 5"
    flow 'parallel' 'log 1' 'branch' 'end'
    refused 5:1 "put 'branch' above it"
    flow 'listen' 'end'
    refused 4:1 'is empty'
    flow 'if true' 'port inner' 'end'
    refused 5:1 'cannot stand in a block'
}

@test "a flow's own compensation block may have an end, and is its last part" {
    flow 'compensation' 'log 1' 'end' 'port late'
    accepted
    flow 'compensation' 'log 1' 'end' 'log 2'
    refused 7:1 'the flow has ended'
}

@test "the limit 'blocks' bounds nesting" {
    flow
    { yes 'if true' | head -n 65 && yes end | head -n 65; } >>t.flow
    refused 68:1 "limit 'blocks' of 64"
    run -0 scope-run --check --limit blocks=65 t.flow
}

@test "what a shell would act on is refused, and points to shell" {
    flow 'run a | b' 'run a; b' 'run a &' 'run a >file' 'run a $(b)' 'run a "`b`"' 'run a < file'
    refused '4:7 5:6 6:7 7:7 8:7 9:8 10:9' "use shell 'SCRIPT'" "'<' takes a variable"
}

@test "a variable in part of a word points to braces" {
    flow 'run a id-$m.id' 'run a "is $m.id"' 'run a $m.id/x' 'run a "$m.id"x'
    refused '4:10 5:11 6:7 7:8' 'write ${$m.id}'
}

@test "data cannot be pasted into a script" {
    flow 'shell "echo ${$m.id}"' 'shell echo hello'
    refused '4:13 5:7' 'never pasted into a script' 'all of the script in single quotes'
}

@test "blanks after a continuing backslash are pointed out" {
    flow 'run a \ ' '  b'
    refused 4:7 'blanks follow this backslash'
}

@test "S18: an atomic scope holds no transactional scope or undo, at any depth" {
    flow 'scope a atomic' 'scope b atomic' 'end' 'scope p' 'if true' 'scope c long-running' 'end' \
        'end' 'end' 'run x' 'undo y' 'end'
    refused '5:1 9:1 14:1' "cannot stand in atomic scope 'a'" 'make this scope plain'
}

@test "S18: an atomic scope holds nothing that waits, nor hold or --once" {
    local line
    for line in 'ask r = $m to out' 'receive r = reply by .id = $m.id' 'call other $m' 'delay 1s' \
        'suspend "x"' 'hold' $'listen\non delay 1s\nend'; do
        flow 'scope a atomic' 'scope p' "$line" 'end' 'end'
        refused 6:1 "cannot stand in atomic scope 'a'" 'help: '
    done
    flow 'scope a atomic' 'run --once x' 'end'
    refused 5:5 'move the step out'
}

@test "S18: an atomic flow may be activated, but not as a convoy" {
    bare 'flow t atomic --retry 2' 'receive m = order where .a'
    accepted
    bare 'flow t atomic' 'receive m = order by .a'
    refused 2:1 "atomic flow 't'"
}

@test "S18: an atomic scope has no catch" {
    flow 'scope a atomic' 'log 1' 'catch' 'log 2' 'end'
    refused 6:1 'put the scope in a long-running one'
}

@test "S18: a flow has no catch" {
    flow 'catch' 'log $error' 'end'
    refused 4:1 "a flow has no 'catch'"
}

@test "S18: a plain scope has no compensation" {
    flow 'scope a' 'log 1' 'compensation' 'log 2' 'end'
    refused 6:1 'make the scope long-running or atomic'
}

@test "a plain scope's body holds no transaction, but its catch may" {
    flow 'scope p' 'scope a atomic' 'end' 'run x' 'undo y' 'end'
    refused '5:1 8:1' "write 'scope p long-running' on line 4"
    flow 'scope p' 'run x' 'catch' 'run x' 'undo y' 'end'
    accepted
}

@test "an atomic scope may hold plain catches, parallel and acked sends; its compensation anything" {
    flow 'scope a atomic --retry 2 --retry-delay 1s' 'scope p' 'parallel' 'branch' \
        'send $m to out acked' 'end' 'catch' 'log 1' 'end' \
        'compensation' 'ask r = delivered("out") to out' 'undo x' 'scope b atomic' 'end' 'end'
    accepted
    flow 'scope a atomic' 'scope p' 'catch' 'delay 1s' 'end' 'end'
    refused 7:1 "atomic scope 'a'"
}

@test "sql in an atomic scope has one database" {
    flow 'database a sqlite:a.db' 'database b sqlite:b.db' 'scope s atomic' "sql a 'x'" \
        "sql rows = a 'x'" "sql b 'x'" 'end' "sql c 'x'"
    refused '9:5 11:5' 'cannot span two' "unknown database 'c'"
}

@test "no command may run between a read in an atomic scope and the scope's end" {
    local open=('database a sqlite:a.db' 'scope s atomic') read="sql rows = a 'x'"
    flow "${open[@]}" 'run true' "$read" 'run true' 'end'
    refused 8:1 "this 'run' could run while atomic scope 's' has a transaction open" 'on line 7'
    flow "${open[@]}" 'for x in [1, 2]' "shell 'true'" "$read" 'end' 'end'
    refused 7:1 "this 'shell' could run"
    flow "${open[@]}" 'scope p' "$read" 'catch' 'run true' 'end' 'end'
    refused 9:1 'has a transaction open'
    flow "${open[@]}" 'if true' "$read" 'end' 'if true' 'run true' 'end' 'end'
    refused 10:1 'has a transaction open'
    flow "${open[@]}" 'for -j 2 x in [1, 2]' "$read" 'end' 'end'
    refused 7:1 'one thing at a time'
    flow "${open[@]}" 'for x in [1]' 'run true' 'end' 'if true' "$read" 'else' 'run true' 'end' \
        'compensation' 'run true' 'end' 'run true'
    accepted
}

@test "--isolation takes a level, and is for atomic scopes" {
    flow 'scope a --isolation read-committed atomic' 'end' \
        'scope b atomic --isolation=repeatable-read' 'end'
    accepted
    flow 'scope a atomic --isolation snapshot' 'end'
    refused 4:16 "'snapshot' is not a level of isolation"
    flow 'scope a long-running --isolation serializable' 'end'
    refused 4:22 'it is no transaction'
}

@test "options that do not apply are refused" {
    flow 'scope a long-running --retry 1' 'end' 'scope b atomic --once' 'end' \
        'run --in-doubt x' 'for -j 0 i in [1]' 'end' 'run --once=yes x' 'run --timeout'
    refused '4:22 6:16 8:5 9:8 11:11 12:14' 'a scope that is not atomic'
}

@test "an undo follows a step that has an outcome, once" {
    flow 'set x = 1' 'undo a' 'send $m to out' 'undo a' 'run a' 'undo a' 'undo b' 'run a' \
        'undo publish gone $m'
    refused '5:1 7:1 10:1 12:1' 'right after a run' "add 'acked'" 'already has' "not 'publish'"
}

@test "the first action is a receive, which may be in opening scopes" {
    bare 'flow t' 'scope a long-running' 'scope b atomic' 'receive m' 'end' 'end'
    accepted
    bare 'flow t' 'log 1' 'receive m = order'
    refused 2:1 'first action must be'
    bare 'flow t' 'while true' 'receive m = order' 'end'
    refused 2:1 'outside any loop'
    bare 'flow t'
    refused 1:1 'nothing activates'
}

@test "the first receive uses no variables" {
    bare 'flow t' 'receive m = order by .a = 1'
    refused 2:1 'no value to wait for'
    bare 'flow t' 'receive m = order where $m.a'
    refused 2:25 'write .field'
}

@test "a later receive correlates" {
    flow 'receive a' 'receive b = x' 'receive c = x by .id' 'receive d = x by $m.id = 1' \
        'receive e = x by .id = .id' 'log @file'
    refused '4:1 5:1 6:1 7:18 8:24 9:5' 'leave out its type' "add 'by KEY = VALUE'" 'has none' \
        'arriving message alone'
}

@test "every port needs a line, in delivered() too" {
    flow 'ask a = $m to far' 'compensation' 'log "delivered(\"x\")"' 'log delivered("gone")'
    refused '4:15 7:15' 'declare it: port far'
}

@test "names are valid, and given once" {
    flow 'port out' 'port a/b' 'port t' 'worker w a' 'worker w b' 'start out $m' 'start 9 $m'
    refused '4:6 5:6 6:6 8:8 9:7 10:7' 'declared twice' 'starts with a letter' 'is a port'
    flow 'scope a' 'scope b' 'end' 'end' 'scope b' 'end' 'if true' 'scope a' 'end' 'end'
    refused 11:7 "named 'a' too"
}

@test "a port's destination and options are checked" {
    flow 'port a nowhere:x' "port b --where '.a >'" 'port c exec:./x now' 'port d --overwirte'
    refused '4:8 5:8 6:17 7:8' 'is one word' "did you mean '--overwrite'?"
}

@test "compensate names a child scope, a step with an undo, or a call" {
    flow 'worker w ./w' 'run ./bin/book.sh' 'undo x' 'run seat = x' 'undo x' 'run w pay' 'undo x' \
        'call other $m' 'compensation' 'compensate book.sh' 'compensate seat' 'compensate pay' \
        'compensate other'
    accepted
    flow 'run lone' 'scope a long-running' 'scope deep atomic' 'end' 'end' 'compensation' \
        'compensate lone' 'compensate deep'
    refused '10:12 11:12' "'t' has no child named 'deep'"
}

@test "a catch that an earlier one hides is refused" {
    flow 'scope a' 'catch failed' 'catch timeout failed' 'catch timeout' 'catch' 'catch sql' 'end'
    refused '7:1 9:1' 'the one on line 6 matches first'
}

@test "a catch of what nothing raises is a warning, unless a called flow might" {
    flow 'scope a' 'run x' 'catch timeuot' 'end'
    warned 6:7 "did you mean 'timeout'?"
    flow 'scope a' 'call other $m' 'catch sold-out' 'end'
    accepted
}

@test "a variable that some path sets is accepted" {
    flow 'if $m.a' 'set a = 1' 'end' 'log $a' 'while $b == null' 'log $c' 'set b = 1' 'set c = 1' \
        'end' 'parallel' 'branch' 'log $d' 'branch' 'set d = 1' 'end' \
        'scope s' 'run e = x' 'catch' 'set f = $e' 'end' 'log $f'
    accepted
}

@test "a variable that no path sets is refused" {
    flow 'log $a' 'set a = 1' 'if true' 'set b = 1' 'else' 'log $b' 'end' \
        'for -j 2 i in [1]' 'set c = $i' 'end' 'log $c' \
        'scope s atomic' 'compensation' 'set d = $e' 'end' 'set e = $d'
    refused '4:5 9:5 14:5 17:9 19:9' 'line 5 sets it' 'its own copy' 'is forgotten' \
        'when its scope committed'
}

@test "an undo in doubt cannot use its step's variable" {
    flow 'run r = x' 'undo --in-doubt y $r'
    refused 5:19 'drop --in-doubt'
}

@test "some statements need a catch or compensation block, and return cannot be in some" {
    flow 'log $error' 'compensate' 'throw' 'log delivered("out")' 'parallel' 'branch' 'return' \
        'end' 'for -j 2 i in [1]' 'return' 'end' 'compensation' 'return'
    refused '4:5 5:1 6:1 7:5 10:1 13:1 16:1'
}

@test "a block that leaves a child's work not undone is warned of" {
    flow 'scope s long-running' 'run a' 'undo x' 'run b' 'undo y' 'catch' 'compensate a' \
        'compensation' 'log 1' 'end'
    warned '9:1 11:1' "leaves 'b' (line 7) uncompensated"
    flow 'scope s long-running' 'scope a atomic' 'run a' 'end' 'catch' 'log 1' 'end'
    accepted
}

@test "a flow cut off at any byte is accepted or refused, and never crashes the checker" {
    local text size
    flow 'port p file:{."a b"}' 'scope s long-running' 'run --retry=1 x = a "é${$m.a[0]}" < $m' \
        "undo shell 'b' \\" ' $x."y"' 'catch' 'compensate' 'end'
    text=$(<t.flow)
    for ((size = 0; size < ${#text}; size++)); do
        printf %s "${text:0:size}" >"cut$size.flow"
    done
    run -65 scope-run --check cut*.flow
}

@test "the manual and the Vim syntax have every statement" {
    local keywords keyword
    keywords=$(sed -n '/statement_types\[/,$ s/^    {"\([a-z]*\)",.*/\1/p' "$ROOT/lib/flow/language/statements.c")
    assert_regex "$keywords" $'^flow\n.*\nlog'
    for keyword in $keywords; do
        assert grep -qE "(^|Ic )$keyword\b" "$ROOT/man/sagabox-flow.5"
        assert grep -qE "['|]$keyword\\\\[|)]" "$ROOT/share/vim/syntax/sagaflow.vim"
    done
}

@test "an option that belongs elsewhere is explained wherever it stands" {
    local wait="to limit a wait, put it in a 'scope NAME long-running --timeout 2d' block"
    flow 'receive r = paid by .a = $m.id --timeout 2d'
    refused 4:32 "'receive' has no option '--timeout'" "$wait"
    flow 'receive --timeout 2d r = paid by .a = $m.id'
    refused 4:9 "$wait"
    flow 'receive r = paid --timeout=2d by .a = $m.id'
    refused 4:18 "$wait"
    flow 'listen' 'on receive r = paid by .a = $m.id where .ok --timeout 2d' 'end'
    refused 5:45 "$wait"
    flow 'receive r = paid by .a = $m.id --fresh'
    refused 4:32 "write it right after 'receive'"
    flow 'ask r = $m to out --timeout 2d'
    refused 4:19 "give it to the 'port' line to limit each attempt"
    flow 'send $m to out acked --retry 2'
    refused 4:22 "give it to the 'port' line"
    flow 'call other $m --timeout 1h'
    refused 4:15 'to limit the call'
    flow 'log $m --quiet'
    refused 4:8 'an option cannot stand in or after an expression' 'log EXPR'
    flow 'scope wait long-running --timeout 2d' 'receive r = paid by .a = $m.id --1' 'end'
    accepted
}
