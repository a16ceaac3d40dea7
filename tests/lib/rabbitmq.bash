# shellcheck shell=bash
# A real RabbitMQ on loopback, beside the servers of servers.bash, whose stop_servers stops it too.
# RABBITMQ_SERVER names the script that starts it, if that is not Debian's.

# peer COMMAND URL [ARG...]: a client of the broker that shares no code with sagabox.
peer() {
    /usr/bin/python3 "${BASH_SOURCE[0]%/*}/amqp-peer.py" "$@"
}

configure_rabbitmq() {
    local home=$1 plain secure
    mkdir "$home"
    node -e 'const ports = []
        for (let i = 0; i < 4; i++)
            require("net").createServer().listen(0, "127.0.0.1", function () {
                if (ports.push(this.address().port) == 4) { console.log(ports.join(" ")); process.exit() }
            })' >"$home/ports"
    read -r plain secure _ <"$home/ports"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost \
        -keyout "$home/key.pem" -out "$home/certificate.pem" 2>/dev/null
    echo '[rabbitmq_amqp1_0].' >"$home/plugins"
    cat >"$home/definitions.json" <<'END'
{"vhosts": [{"name": "/"}, {"name": "other"}],
 "users": [{"name": "guest", "password": "guest", "tags": ""},
           {"name": "ann", "password": "s3cret/p@ss", "tags": ""}],
 "permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"},
                 {"user": "ann", "vhost": "other", "configure": ".*", "write": ".*", "read": ".*"}],
 "queues": [{"name": "quorum", "vhost": "/", "durable": true, "auto_delete": false,
             "arguments": {"x-queue-type": "quorum"}}]}
END
    cat >"$home/rabbitmq.conf" <<END
listeners.tcp.1 = 127.0.0.1:$plain
listeners.ssl.1 = 127.0.0.1:$secure
ssl_options.certfile = $home/certificate.pem
ssl_options.keyfile = $home/key.pem
ssl_options.verify = verify_none
distribution.listener.interface = 127.0.0.1
load_definitions = $home/definitions.json
log.console = true
log.file = false
END
}

# Sets $AMQP and $AMQPS to URLs with no path. The certificate is $SERVERS/rabbitmq/certificate.pem.
# $EXISTING and $EXCHANGE begin the address of a queue that is there, and of an exchange.
start_rabbitmq() {
    servers_folder
    local home=$SERVERS/rabbitmq plain secure mapper node
    [[ -d $home ]] || configure_rabbitmq "$home"
    read -r plain secure mapper node <"$home/ports"
    export AMQP=amqp://127.0.0.1:$plain AMQPS=amqps://localhost:$secure
    [[ ! -f $SERVERS/rabbitmq.pid ]] || return 0
    if [[ ! -f $SERVERS/epmd.pid ]]; then
        epmd -address 127.0.0.1 -port "$mapper" >/dev/null 2>&1 3>&- &
        echo $! >"$SERVERS/epmd.pid"
    fi
    : >"$home/log"
    # The script replaces itself with the broker if it believes that systemd has started it.
    HOME=$home RUNNING_UNDER_SYSTEMD=true ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$mapper \
        ERL_CRASH_DUMP_SECONDS=0 RABBITMQ_NODENAME=test$plain@localhost RABBITMQ_DIST_PORT=$node \
        RABBITMQ_CONF_ENV_FILE=$home/none RABBITMQ_CONFIG_FILE=$home/rabbitmq.conf \
        RABBITMQ_ADVANCED_CONFIG_FILE=$home/none.config RABBITMQ_ENABLED_PLUGINS_FILE=$home/plugins \
        RABBITMQ_MNESIA_BASE=$home/data RABBITMQ_LOG_BASE=$home \
        ERL_FLAGS='+S 1:1 +SDcpu 1:1 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false
            -kernel inet_dist_use_interface {127,0,0,1}' \
        "${RABBITMQ_SERVER:-/usr/lib/rabbitmq/bin/rabbitmq-server}" >>"$home/log" 2>&1 3>&- &
    echo $! >"$SERVERS/rabbitmq.pid"
    disown
    until grep -q 'Server startup complete' "$home/log"; do
        kill -0 "$(<"$SERVERS/rabbitmq.pid")" || { tail -n 30 "$home/log" >&2 && return 1; }
        sleep 0.1
    done
    export EXISTING=/queues/ EXCHANGE=/exchanges/
    ! grep -q 'Starting RabbitMQ 3' "$home/log" || EXISTING=/amq/queue/ EXCHANGE=/exchange/
}

# It is killed, as by a crash. start_rabbitmq brings it back with what it had stored.
stop_rabbitmq() {
    stop_server rabbitmq KILL
}

# bare_client send|take ADDRESS: a client for many messages, which bench/bare-amqp.c describes.
bare_client() {
    [[ -x $SERVERS/bare-amqp ]] || cc -O2 -D_GNU_SOURCE -o "$SERVERS/bare-amqp" \
        "${BASH_SOURCE[0]%/*}/../bench/bare-amqp.c" -lqpid-proton || return
    "$SERVERS/bare-amqp" "$1" "${AMQP#*//}" "$2"
}
