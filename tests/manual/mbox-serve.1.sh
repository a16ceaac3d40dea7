#!/bin/sh -e
# For mbox-serve(1): a server's certificate with its key, and an issuer.

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test \
    -keyout server.pem -out partners.pem 2>/dev/null
cat partners.pem >>server.pem
