#!/usr/bin/env bats
# mbox-serve: who may call.
# shellcheck disable=SC2016,SC2154

load ../lib/helper
load ../lib/serve

setup() {
    scratch_box
    mbox-sub order --declare
}

# refuses STATUS TEXT OPTION...
refuses() {
    run "-$1" timeout 60 mbox-serve "${@:3}"
    assert_output --partial "$2"
}

# mac SECRET TEXT [-binary]
mac() {
    printf %s "$2" | openssl dgst -sha256 -hmac "$1" "${3:--r}" |
        if (($# == 3)); then base64; else cut -d ' ' -f 1; fi
}

callers() {
    mbox-sub order --peek | jq -r .props.caller | paste -sd '|'
}

@test "it does not start without a type, a guard or an address, or with a secret that is no good" {
    local at=(127.0.0.1:0 -t order)
    refuses 64 'name each type' 127.0.0.1:0 --anyone
    refuses 64 'own notices' 127.0.0.1:0 --anyone -t sagabox.answer
    refuses 64 'say who may call' "${at[@]}"
    refuses 64 'needs an address' -t order --anyone
    refuses 64 'write HOST:PORT' 8080 -t order --anyone
    A=a refuses 64 '--anyone excludes' "${at[@]}" --anyone --token-env A
    A=' ' refuses 66 'empty or not set' "${at[@]}" --token-env A
    refuses 66 'empty or not set' "${at[@]}" --hmac-env NO_SUCH_VARIABLE
    refuses 64 'not its value' "${at[@]}" --token-env s3cret-value
    refute_output --partial s3cret
    A=a B=a refuses 64 'same secret' "${at[@]}" --token-env A --token-env B
    A='?' refuses 64 whsec_ "${at[@]}" --hmac-env A --hmac-header webhook-signature
    refuses 64 'need --tls-cert' "${at[@]}" --tls-ca ca.pem
    refuses 65 /dev/null "${at[@]}" --anyone --tls-cert /dev/null
    refuses 64 'says who called' "${at[@]}" --anyone --promote caller=.name
    refuses 64 type-from "${at[@]}" --anyone --type-from .type
    refuses 64 envelopes "${at[@]}" --anyone --envelopes
}

@test "beyond loopback it needs TLS, unless it is told otherwise" {
    unshare -rn true || skip 'no network of its own can be made here'
    certificate server /CN=server
    # It has no way in from outside, and its box is in a directory that it can reach.
    apart() { SAGABOX=$PWD/apart exec unshare -rn mbox-serve -t order --anyone "$@"; }
    run -64 apart 0.0.0.0:8080
    assert_output --partial 'other hosts can reach this'
    background apart 0.0.0.0:8080 --plaintext >plain
    background apart 0.0.0.0:8080 --tls-cert server.pem --tls-key server.key >secure
    eventually grep -x http://0.0.0.0:8080 plain
    eventually grep -x https://0.0.0.0:8080 secure
}

@test "a bearer token names its caller, and only /health does without one" {
    SHOP='old new' BANK=other serve -t order --token-env SHOP --token-env BANK \
        --through 'cat; printf %s "${SHOP-}${BANK-}"'
    post 401 /order x
    assert_problem 'needs a bearer token'
    assert_equal "$(header WWW-Authenticate)" Bearer
    for token in ol olds OLD 'old new' SHOP; do
        post 401 /order x -H "Authorization: Bearer $token"
    done
    assert_equal "$(header WWW-Authenticate)" 'Bearer error="invalid_token"'
    post 401 /order x -H 'Authorization: Bearer'
    post 401 /order x -H 'Authorization: Basic old'
    post 401 /no-such-type x
    post 401 '/order?access_token=old' x
    call 401 /metrics
    call 401 /answers/1-0123456789abcdef
    call 200 /health
    call 200 /metrics --oauth2-bearer old
    post 202 /order a --oauth2-bearer old
    post 202 /order b -H 'authorization: bearer new'
    post 202 /order c --oauth2-bearer other
    assert_stored a b c
    assert_equal "$(callers)" 'SHOP|SHOP|BANK'
    assert_equal "$(mbox-trace --json 3 | jq -rs '.[0].detail')" \
        'order, 1 byte of text, put by caller BANK'
    stop_serving
}

@test "a signature of the body is checked, in hex or in base64" {
    local name=X-Hub-Signature-256 large
    large=$(printf %050000d 1)
    HOOK=secret OTHER=second serve -t order --hmac-env HOOK --hmac-env OTHER
    post 401 /order a
    post 401 /order b -H "$name: sha256=$(mac secret a)"
    assert_problem 'does not match'
    post 401 /order a -H "$name: sha256=$(mac wrong a)"
    post 401 /order a -H "$name: sha256="
    post 401 /no-such-type a -H "$name: sha256=0"
    post 401 /order "${large}0" -H "$name: sha256=$(mac secret "$large")"
    post 202 /order a -H "$name: sha256=$(mac secret a)"
    post 202 /order b -H "$name: $(mac second b -binary)"
    post 202 /order "$large" -H "$name: $(mac secret "$large" | tr a-f A-F)"
    call 401 /metrics -H "$name: $(mac secret '')"
    call 200 /metrics -H "$name: $(mac secret /metrics)"
    assert_stored a b "$large"
    assert_equal "$(callers)" 'HOOK|OTHER|HOOK'
    stop_serving
}

@test "Stripe's signature must be recent, and is no plain one" {
    local now=$EPOCHSECONDS old=$((EPOCHSECONDS - 400))
    HOOK=secret serve -t order --hmac-env HOOK --hmac-header Stripe-Signature
    post 202 /order a -H "Stripe-Signature: t=$now,v1=$(mac stale "$now.a"),v1=$(mac secret "$now.a")"
    post 401 /order b -H "Stripe-Signature: t=$old,v1=$(mac secret "$old.b")"
    post 401 /order b -H "Stripe-Signature: t=$now,v1=$(mac secret "$old.b")"
    post 401 /order b -H "Stripe-Signature: t=$now,v0=$(mac secret "$now.b")"
    post 401 /order "$now.b" -H "Stripe-Signature: $(mac secret "$now.b")"
    assert_stored a
}

@test "a standard webhook's id is signed, and is its key" {
    local now=$EPOCHSECONDS signed
    HOOK=whsec_$(printf secret | base64) serve -t order --hmac-env HOOK --hmac-header webhook-signature
    signed=(-H "webhook-timestamp: $now" -H "webhook-signature: v1,x v1,$(mac secret "m1.$now.a" -binary)")
    post 202 /order a "${signed[@]}" -H 'webhook-id: m1'
    post 202 /order a "${signed[@]}" -H 'webhook-id: m1' -H 'Idempotency-Key: other'
    post 401 /order a "${signed[@]}" -H 'webhook-id: m2'
    post 401 /order a "${signed[@]}"
    assert_stored a
}

@test "a client's certificate must be from the issuer, valid now, and meant for a client" {
    local name issued=(-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE)
    certificate server /CN=server -addext subjectAltName=IP:127.0.0.1
    certificate ca /CN=issuer
    certificate good /O=Acme/CN=till "${issued[@]}"
    certificate nameless / "${issued[@]}" -addext subjectAltName=critical,DNS:till.example
    certificate stranger /O=Acme/CN=till
    certificate web /CN=web "${issued[@]}" -addext extendedKeyUsage=serverAuth
    faketime -f -10d openssl req -x509 -key good.key -days 1 -subj /CN=old "${issued[@]}" -out old.pem
    cp good.key old.key
    cat server.pem server.key >both.pem
    export CURL_CA_BUNDLE=server.pem
    serve -t order --tls-cert both.pem --tls-ca ca.pem
    post 403 /order x
    assert_problem 'client certificate'
    for name in stranger web old; do
        post 403 /order x --cert $name.pem --key $name.key
    done
    call 200 /health
    post 202 /order a --cert good.pem --key good.key
    post 202 /order b --cert nameless.pem --key nameless.key
    stop_serving

    TOKEN=token serve -t order --tls-cert both.pem --tls-ca ca.pem --token-env TOKEN
    post 401 /order x --cert good.pem --key good.key
    post 403 /order x --oauth2-bearer token
    post 202 /order c --cert good.pem --key good.key --oauth2-bearer token
    assert_stored a b c
    assert_equal "$(callers)" 'CN=till,O=Acme|SAN=till.example|CN=till,O=Acme'
}

@test "with no secret to show, another site's page cannot post through a browser" {
    serve -t order --anyone
    post 403 /order x -H 'Origin: https://other.example' -H 'Sec-Fetch-Site: cross-site'
    post 403 /order x -H 'Origin: null'
    post 202 /order a -H "Origin: $url" -H 'Sec-Fetch-Site: same-origin'
    assert_stored a
}
