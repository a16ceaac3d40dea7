#!/usr/bin/env bats
# What an HTTP port needs for a real API: methods, logins, and a look at the response.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/helper
load ../lib/delivery
load ../lib/servers
load ../lib/http

# say STATUS TEXT [NAME=VALUE...]: prints a message that has the server answer so.
say() {
    jq -nc '$ARGS.positional | {answer: ("/say/\(.[0])?text=\(.[1] | @uri)" +
        (.[2:] | map(capture("(?<n>[^=]*)=(?<v>.*)") | "&\(.n)=\(.v | @uri)") | join("")))}' --args "$@"
}

# ask_each PORT-OPTIONS SUCCESS FAULT: a flow asks with each line of stdin, and publishes one of the
# two expressions. The results are in $output, in order.
ask_each() {
    printf '%s\n' 'flow f' "port api $HTTP/in $1" 'receive o = o' 'scope s' 'ask a = $o to api' \
        'set r = $a' 'delay 1s' "publish seen [\$o@id, $2]" 'catch delivery' 'delay 1s' \
        "publish seen [\$o@id, $3]" end >f.flow
    mbox-put -q -t o --split lines
    scope-run -q --wait --fast-forward f.flow </dev/null
    output=$(SAGABOX_CLOCK=+1d mbox-sub seen --ack --body | jq -sc 'sort[] | .[1:]')
}

@test "--method chooses the method, and only those that take a body get one" {
    local method
    for method in PUT patch DELETE GET HEAD; do
        put_lines "$method" '{"id":7}'
        send 0 "$method" --to "$HTTP/status/200/{.id}" --method "$method"
    done
    assert_requests '"\(.method) \(.url) \(.body) \(.headers | [has("content-type", "idempotency-key")])"' \
        'PUT /status/200/7 {"id":7} [true,true]' 'PATCH /status/200/7 {"id":7} [true,true]' \
        'DELETE /status/200/7  [false,true]' 'GET /status/200/7  [false,false]' \
        'HEAD /status/200/7  [false,false]'
    send 64 other --to "$HTTP/" --method 'GET /x' --declare
    assert_stderr 'is not POST, PUT'
}

@test "a request takes over no method, body, header or password from the one before it" {
    echo 'machine 127.0.0.1 login me password hunter4' >.netrc
    {
        echo 'flow mixed'
        echo "port post $HTTP/status/200 --header 'X-Own: 1'"
        for method in put get head delete; do
            echo "port $method ${HTTP/127.0.0.1/localhost}/status/200 --method $method"
        done
        echo 'receive m = mixed'
        printf 'send $m to %s acked\n' post get post head put delete head get
    } >mixed.flow
    put_lines mixed text
    HOME=$PWD no_proxy='*' scope-run -q mixed.flow
    assert_requests '"\(.method) \(.body) \(.headers | [.["content-length"], has("x-own", "authorization")])"' \
        'POST text ["4",true,true]' 'GET  [null,false,false]' 'POST text ["4",true,true]' \
        'HEAD  [null,false,false]' 'PUT text ["4",false,false]' 'DELETE  [null,false,false]' \
        'HEAD  [null,false,false]' 'GET  [null,false,false]'
}

@test "a GET changes nothing, and so is never in doubt" {
    put_lines out '{"path":"drop"}'
    send 1 out --to "$HTTP/{.path}" --method GET --once --retry 1 --wait --fast-forward
    assert_requests .url /drop /drop
    assert_stuck '.reason | test("doubt|unknown")' false
}

@test "--tls-cert and --tls-key are found from any directory, and one that is missing charges nothing" {
    export SSL_CERT_FILE=$SERVERS/certificate.pem
    send 64 out --to "$HTTPS/" --tls-key me.key --declare
    mkdir keys
    mbox-send out --to "$HTTPS/" --declare
    (cd keys && mbox-send out --tls-cert me.pem --tls-key me.key --declare)
    mbox-send plain -t out --to "$HTTPS/" --declare
    put_lines out a
    send 1 out
    assert_stderr 'nothing was charged'
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=me \
        -keyout keys/me.key -out keys/me.pem 2>/dev/null
    send 0
    assert_equal "$(jq -r .client "$SERVERS/requests" | sort | xargs)" 'me null'
}

@test "--token-command runs once for all requests, and again on a 401, even with --once" {
    echo hunter-2 >"$SERVERS/token"
    put_count out 20
    send 0 out -q -j 4 --once --to "$HTTP/login/200" --token-command 'echo >>runs; echo hunter-$(wc -l <runs)'
    assert_equal "$(wc -l <runs)" 2
    assert_equal "$(jq -r 'select(.headers.authorization == "Bearer hunter-2") | .body' "$SERVERS/requests" | sort -n)" "$(seq 20)"
    assert_equal "$(grep -c hunter-1 "$SERVERS/requests")" 4
    assert_stuck .ref
}

@test "a token that is refused twice, or cannot be had, is unavailability" {
    echo right >"$SERVERS/token"
    put_lines out a
    send 0 out --to "$HTTP/login/200" --token-command 'echo wrong'
    assert_outcomes 1:retry
    assert_requests .body a a
    SAGABOX_CLOCK=+1h send 0 out --token-command 'exit 7'
    assert_stderr '--token-command: exit status 7'
    local hours=1 command
    for command in true 'echo "{\"error\":\"hunter2\"}"' 'printf "hunter2\r\nX-Sly: 1"' 'yes hunter2'; do
        SAGABOX_CLOCK=+$((++hours))h send 0 out --token-command "$command"
        assert_outcomes 1:retry
        assert_stderr '--token-command: it printed'
        [[ $stderr != *hunter2* ]]
    done
    SAGABOX_CLOCK=+9h send 0 out --token-command 'echo "{\"access_token\": \"right\"}"'
    assert_outcomes 1:ack
    assert_requests .body a a a
    send 64 out --header 'Authorization: {env("A")}' --declare
}

@test "a token is never stored or shown, though the server repeats it" {
    echo hunter2 >"$SERVERS/token"
    ask_each "--token-command 'cat $SERVERS/token'" '$r.authorization' '$error.body.authorization' \
        <<<$'{"answer":"/login/200"}\n{"answer":"/login/400"}' 2>told
    assert_output $'["Bearer ***"]\n["Bearer ***"]'
    run -1 grep hunter told
    assert_box_lacks hunter
}

@test "a credential that is written out in a header is refused" {
    local header
    for header in 'Authorization: Bearer hunter2' 'x-api-key: hunter2' 'Cookie: a=hunter2' \
        'Private-Token: hunter2' 'Authorization: Basic {base64("me:hunter2")}'; do
        send 64 out --to "$HTTP/" --header "$header" --declare
        assert_stderr 'write {env("NAME")} in its place'
        [[ $stderr != *hunter2* ]]
    done
    send 0 out --to "$HTTP/" --header 'X-Token: {.token}' --header 'Idempotency-Key: a' --declare
    send 64 out --header 'Authorization: hunter2' --declare
    printf '%s\n' 'flow f' "port p $HTTP/ --header 'Authorization: hunter2'" 'receive o = o' 'send $o to p' >f.flow
    run -64 scope-run f.flow
    assert_output --partial 'f.flow:2: --header Authorization: a credential'
    assert_box_lacks hunter
}

@test "a port and a flow that were stored with a credential written out still deliver" {
    skip_if_postgres
    mbox-send out --to "$HTTP/" --header 'Xuthorizatiox: a' --declare
    printf '%s\n' 'flow f' "port p $HTTP/ --header 'Xuthorizatiox: b'" 'receive o = o' 'send $o to p acked' >f.flow
    scope-run f.flow
    sqlite3 box/journal.db 'PRAGMA wal_checkpoint(TRUNCATE)' >/dev/null
    LC_ALL=C sed -i 's/Xuthorizatiox/Authorization/g' box/journal.db
    put_lines out 1
    send 0 out --retry 5
    put_lines o 2
    scope-run -q f
    assert_requests .headers.authorization a b
}

@test "a server that demands a certificate is unavailable without one, and nothing is in doubt" {
    export SSL_CERT_FILE=$SERVERS/certificate.pem
    background node -e 'const [key, cert] = process.argv.slice(1).map((name) => fs.readFileSync(name));
        const server = https.createServer({ key, cert, requestCert: true });
        server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)))' \
        "$SERVERS/key.pem" "$SSL_CERT_FILE" >port
    eventually has_lines port 1
    put_lines out a
    send 0 out --to "https://127.0.0.1:$(<port)/" --once
    assert_outcomes 1:retry
    assert_stderr 'certificate required'
}

@test "a large body is sent again whole after a 401" {
    echo token-2 >"$SERVERS/token"
    head -c 1M /dev/urandom >large
    mbox-put -q -t out large
    send 0 out --to "$HTTP/login/200" --token-command 'echo >>runs; echo token-$(wc -l <runs)'
    assert_outcomes 1:ack
    local sum
    sum=$(sha256sum <large | cut -c -64)
    assert_requests .sha256 "$sum" "$sum"
}

@test "a kill at -j 16 repeats only the requests that were in flight" {
    put_count out 200
    mbox-put -q -t out --split lines -p to=hang < <(seq 201 300)
    mbox-send out --to "$HTTP/{@to // \"in\"}" --declare
    background mbox-send -q -j 16
    eventually has_lines "$SERVERS/requests" 216
    stop_background
    send 0 out -q -j 16 --to "$HTTP/in"
    assert_equal "$(jq -r .body "$SERVERS/requests" | sort -n)" "$( (seq 300 && seq 201 216) | sort -n)"
}

@test "--accept-if judges a 2xx by its body, status and headers" {
    put_lines out "$(say 200 '{"ok":true}' X-A=1)" "$(say 200 '{"ok":false}' X-A=1)" \
        "$(say 203 '<html><body>Sign in</body></html>' X-A=1)" "$(say 200 '{"ok":true}')" \
        "$(say 202 '{"ok":true}' X-A=1)" "$(say 200 'Sign in' X-A=1)"
    send 1 out --to "$HTTP/" --accept-if '.ok == true and @status != 202 and @headers."x-a" == "1"'
    assert_outcomes 1:ack 2:nack 3:nack 4:nack 5:nack 6:nack
    assert_stderr 'HTTP 203: --accept-if is not true of the response'
    send 65 out --accept-if '.ok ==' --declare
}

@test "a response that --accept-if cannot judge is in doubt" {
    put_lines out "$(say 200 '{"ok":"yes"}')"
    send 1 out --to "$HTTP/" --accept-if .ok
    assert_stuck '.reason | test("--accept-if: .*outcome unknown")' true
}

@test "a 2xx that has no fields for --accept-if to read is in doubt, and no refusal" {
    ask_each "--accept-if '.ok == true'" 0 '$error.status' \
        < <(say 204 '' && say 201 Created && say 202 '{"ok":tr' && say 200 '{}') || true
    assert_output '[200]'
    assert_equal "$(poison-check --json | grep -c 'no fields.*outcome unknown')" 3
}

@test "--accept-if may refuse a text by what it says" {
    ask_each "--accept-if '. == \"OK\"'" 0 '$error.body' < <(say 200 OK && say 200 ERROR)
    assert_output $'[0]\n["ERROR"]'
}

@test "a catch sees the 500 that a GET has got, since that changes nothing" {
    HTTP=$HTTP/status/500 ask_each '--method GET --retry 0' 0 '$error.status' < <(echo '{}')
    assert_output '[500]'
}

@test "a flow sees a response's status and headers, but no cookie" {
    ask_each '' '$r@status, $r@headers.location, $r@headers."set-cookie", $r.id' 0 \
        < <(say 201 '{"id":5}' Location=/orders/5 Set-Cookie=hunter2 | sed 's/hunter/%68unter/' &&
            say 200 "{\"id\":6,\"pad\":\"$(printf %02000d 0)\"}" && say 204 '')
    assert_output $'[201,"/orders/5",null,5]\n[200,null,null,6]\n[204,null,null,null]'
    assert_box_lacks hunter
}

@test "a catch sees a refusal's status, headers and body" {
    ask_each '--retry 1 --accept-if .ok' 0 '$error.status, $error.headers."x-a", $error.body' \
        < <(say 422 $'{\n "code": "CREDIT_LIMIT"\n}' X-A=1 && say 404 $'no such\norder' && say 410 '' &&
            say 501 '[1]' && say 200 '{"ok":false}' && say 400 ff00 encoding=hex)
    assert_output '[422,"1",{"code":"CREDIT_LIMIT"}]
[404,null,"no such\norder"]
[410,null,null]
[501,null,[1]]
[200,null,{"ok":false}]
[400,null,null]'
}

@test "a catch looks into a SOAP fault, and one that blames the client is not tried again" {
    fault() {
        say 500 "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'><s:Body><s:Fault>
            <faultcode>s:$1</faultcode><faultstring>$2</faultstring></s:Fault></s:Body></s:Envelope>"
    }
    ask_each '--retry 1' 0 '$error.status, $error.body.Body.Fault.faultstring' \
        < <(fault Client.Credit over && fault Server down)
    assert_output $'[500,"over"]\n[500,"down"]'
    assert_equal "$(grep -c Credit "$SERVERS/requests") $(grep -c Server "$SERVERS/requests")" '1 2'
}

@test "a response is converted from the charset that its Content-Type names" {
    ask_each '' '$r.a' '$error.body.a' < <(
        say 200 '{"a":"Zoë"}' encoding=latin1 'Content-Type=application/json; Charset="ISO-8859-1"'
        say 422 '{"a":"Zoë"}' encoding=utf16le 'Content-Type=application/problem+json;charset=utf-16le'
        say 200 "<?xml version='1.0' encoding='windows-1252'?><r><a>Zoë</a></r>" encoding=latin1 \
            'Content-Type=text/xml; charset=iso-8859-1'
        say 200 '{"a":"Zoë"}' 'Content-Type=application/pdf; charset=iso-8859-1'
        say 200 '{"a":"Zoë"}' 'Content-Type=application/json; charset=unheard-of'
    )
    assert_output "$(printf '["Zoë"]\n%.0s' 1 2 3 4 5)"
}

@test "a message's trace goes with the requests that it causes" {
    local parent=00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01
    printf '%s\n' 'flow f' "port api $HTTP/in" 'receive o = o' 'send {n: $o.n} to api acked' >f.flow
    echo '{"n":1}' | mbox-put -t o -p "traceparent=$parent" -p tracestate=a=b | scope-run -q f.flow
    echo '{"n":2}' | mbox-put -t o -p traceparent=junk | scope-run -q f.flow
    assert_requests '.headers | "\(.traceparent) \(.tracestate)"' "$parent a=b" 'null null'
}

@test "Retry-After is the wait, even where the port's own is longer" {
    put_lines out '{"answer":"/status/429?retry-after=120"}'
    send 0 out --to "$HTTP/" --retry-delay 10m
    SAGABOX_CLOCK=+1m send 0
    assert_outcomes
    SAGABOX_CLOCK=+3m send 0
    assert_outcomes 1:retry
}

@test "a 409 after a request in doubt is tried again, as are 421, 511, and 413 with Retry-After" {
    put_lines out a
    send 0 out --to "$HTTP/busy" --wait --fast-forward
    assert_outcomes 1:retry 1:retry 1:ack
    local answer n=1
    for answer in 421 511 524 '413?retry-after=1'; do
        put_lines "p$((++n))" a
        send 0 "p$n" --to "$HTTP/status/$answer" --retry 0
        assert_outcomes "$n:retry"
    done
}

@test "one helper has the requests of all ports in flight, and large bodies do not mix" {
    head -c 3M /dev/urandom | split -b 600K - part.
    mbox-send one -t out --to "$HTTP/together/12" --declare
    mbox-send two -t out --to "$HTTP/together/12" --declare
    mbox-put -q -t out part.*
    traced -o trace -f -e trace=execve mbox-send -q -j 6
    assert_equal "$(grep -c 'execve(".*/http"' trace)" 1
    assert_equal "$(jq -r .sha256 "$SERVERS/requests" | sort)" "$(sha256sum part.* part.* | cut -c -64 | sort)"
}
