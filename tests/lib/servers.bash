# shellcheck shell=bash
# Real servers, on loopback or a Unix socket. A test file starts those that it needs in setup_file,
# and calls stop_servers in teardown_file. A test may stop one, and start it again at its address.

# Its own folder, since a socket's path must be short, and PostgreSQL's user must get at it.
servers_folder() {
    [[ -n ${SERVERS:-} ]] || SERVERS=$(mktemp -d /tmp/sagabox-servers.XXXXXX)
    chmod 711 "$SERVERS"
    export SERVERS no_proxy='*'
}

stop_servers() {
    stop_postgres
    stop_server mariadb
    stop_server rabbitmq KILL
    stop_server epmd
    stop_server http
    stop_server sshd
    rm -rf "$SERVERS"
}

# stop_server NAME [SIGNAL]
stop_server() {
    local pid
    [[ -f $SERVERS/$1.pid ]] || return 0
    pid=$(<"$SERVERS/$1.pid")
    rm "$SERVERS/$1.pid"
    kill -s "${2:-TERM}" "$pid"
    while grep -qs '^State:.[^Z]' "/proc/$pid/status"; do sleep 0.01; done
}

# postgres_tool NAME ARG...: PostgreSQL refuses to run as root.
postgres_tool() {
    local tool
    tool=$(pg_config --bindir)/$1
    if ((EUID == 0)); then
        (cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$tool" "${@:2}")
    else
        "$tool" "${@:2}"
    fi
}

# The role `tester` needs no password, and any other does. Sets $POSTGRES to a URL.
start_postgres() {
    servers_folder
    local home=$SERVERS/postgres
    if [[ ! -d $home ]]; then
        mkdir "$home"
        ln -s "$(pg_config --bindir)/psql" "$SERVERS/psql"
        ((EUID != 0)) || chown nobody "$home"
        postgres_tool initdb -N -U tester -A trust -E UTF8 --locale=C "$home/data" >/dev/null
        printf 'local all %s\n' 'tester trust' 'all scram-sha-256' >"$home/data/pg_hba.conf"
    fi
    [[ -f $home/data/postmaster.pid ]] ||
        postgres_tool pg_ctl -s -D "$home/data" -l "$home/log" start \
            -o "-k $home -c listen_addresses= -c fsync=${POSTGRES_FSYNC:-off}" 3>&-
    unset "${!PG@}"
    export POSTGRES_HOST=${home//\//%2F}
    export POSTGRES=postgres://tester@$POSTGRES_HOST/postgres
}

stop_postgres() {
    [[ ! -f $SERVERS/postgres/data/postmaster.pid ]] ||
        postgres_tool pg_ctl -s -D "$SERVERS/postgres/data" -m fast stop
}

# Sets $HTTP and $HTTPS to the URLs of server.js, whose certificate is $SERVERS/certificate.pem.
start_http() {
    servers_folder
    [[ -f $SERVERS/key.pem ]] ||
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -keyout "$SERVERS/key.pem" \
            -out "$SERVERS/certificate.pem" 2>/dev/null
    if [[ ! -f $SERVERS/http.pid ]]; then
        node "$(dirname "${BASH_SOURCE[0]}")/server.js" "$SERVERS" >"$SERVERS/http.log" 2>&1 3>&- &
        until [[ -s $SERVERS/http.pid ]]; do
            kill -0 $! || return
            sleep 0.01
        done
    fi
    local plain secure
    read -r plain secure <"$SERVERS/http.ports"
    export HTTP=http://127.0.0.1:$plain HTTPS=https://127.0.0.1:$secure
}

# Sets $SFTP to a URL with no path, and $SSH_HOME to a home with a key and a known_hosts for it.
# It denies the requests that $SFTP_DENIES lists. The lines of $SSHD_SETTINGS override its
# configuration, and the words of $SSHD_WRAPPER come before its command.
start_sshd() {
    servers_folder
    export SSH_HOME=$SERVERS/home
    local port
    if [[ ! -d $SSH_HOME ]]; then
        mkdir -p "$SSH_HOME/.ssh" "$SERVERS/remote"
        ssh-keygen -q -t ed25519 -N '' -f "$SERVERS/host_key"
        ssh-keygen -q -t ed25519 -N '' -f "$SSH_HOME/.ssh/id_ed25519"
        node -e 'const server = require("net").createServer().listen(0, "127.0.0.1", () => {
            console.log(String(server.address().port)); server.close() })' >"$SERVERS/sshd.port"
    fi
    port=$(<"$SERVERS/sshd.port")
    echo "[127.0.0.1]:$port $(<"$SERVERS/host_key.pub")" >"$SSH_HOME/.ssh/known_hosts"
    SFTP=sftp://$(id -un)@127.0.0.1:$port
    export SFTP
    [[ ! -f $SERVERS/sshd.pid ]] || return 0
    cat >"$SERVERS/sshd_config" <<END
${SSHD_SETTINGS:-}
KexAlgorithms curve25519-sha256
ListenAddress 127.0.0.1:$port
HostKey $SERVERS/host_key
PidFile $SERVERS/sshd.pid
AuthorizedKeysFile $SSH_HOME/.ssh/id_ed25519.pub
AuthenticationMethods publickey
AllowUsers $(id -un)
StrictModes no
DisableForwarding yes
Subsystem sftp internal-sftp
ForceCommand internal-sftp -d $SERVERS/remote ${SFTP_DENIES:+-P $SFTP_DENIES}
END
    # As root it needs this folder, which its own service would have made.
    ((EUID != 0)) || mkdir -p /run/sshd
    ${SSHD_WRAPPER:-} /usr/sbin/sshd -D -f "$SERVERS/sshd_config" -E "$SERVERS/sshd.log" \
        >/dev/null 2>&1 3>&- &
    until [[ -s $SERVERS/sshd.pid ]]; do
        kill -0 $! || return
        sleep 0.01
    done
}
