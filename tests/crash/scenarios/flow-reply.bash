# shellcheck shell=bash
# Each question gets exactly one answer: a reply, or the news that its instance gave none.

ask() {
    printf %s "$1" | mbox-put -t quote -k "$1" --ask --timeout 1ms 2>/dev/null
}

prepare() {
    flow quote <<'END'
flow quote
receive request = quote
if $request == "loud"
    reply "five"
    run RETRY effect after
    reply "six"
end
END
    mbox-sub answers -t sagabox.answer --declare
    ask loud || (($? == 75))
    ask silent || (($? == 75))
}

act() {
    drain scope-run
}

check() {
    same 'the answer' "$(ask loud)" five
    same 'the empty answer' "$(ask silent && echo given)" given
    pending_in_any_order answers '' five
    effects after
    states completed completed
}
