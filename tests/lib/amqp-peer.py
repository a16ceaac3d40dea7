"""usage: amqp-peer.py send URL | take URL | answer URL COUNT

Another program at the broker, for the tests.

send    reads a message from each line, as a Python dict of proton.Message's arguments, or as the
        bytes of an encoded one
take    empties the queue, and prints each message as JSON, with each id's type
answer  replies to so many requests, with their bodies in capitals
"""
import json
import sys
import uuid

import proton
from proton.reactor import LinkOption
from proton.utils import BlockingConnection


class Durable(LinkOption):
    def apply(self, link):
        (link.target if link.is_sender else link.source).durability = proton.Terminus.DELIVERIES


def send(address, messages):
    link = connection.create_sender(address, name=str(uuid.uuid4()), options=Durable()).link
    deliveries = []
    for message in messages:
        deliveries.append(link.delivery(link.delivery_tag()))
        link.stream(message if isinstance(message, bytes) else message.encode())
        link.advance()
    for delivery in deliveries:
        if not delivery.settled:
            connection.wait(lambda: delivery.settled)
        assert delivery.remote_state == proton.Delivery.ACCEPTED


def read(line):
    given = eval(line, {"uuid": uuid, **vars(proton)})
    if isinstance(given, bytes):
        return given
    return proton.Message(durable=True, inferred=isinstance(given.get("body"), bytes), **given)


def take(address):
    send(address, [proton.Message("", id="the end")])
    receiver = connection.create_receiver(address, credit=1000, options=Durable())
    while True:
        message = receiver.receive()
        receiver.accept()
        if message.id == "the end":
            return
        names = "id", "subject", "reply_to", "content_type", "durable", "properties"
        shown = {name: getattr(message, name) for name in names}
        shown["correlation_id"] = repr(message.correlation_id)
        print(json.dumps({**shown, "body": bytes(message.body).decode("latin-1")}))


def answer(address, count):
    receiver = connection.create_receiver(address, options=Durable())
    for _ in range(int(count)):
        request = receiver.receive()
        body = bytes(request.body).upper()
        send(request.reply_to, [proton.Message(body, correlation_id=request.correlation_id)])
        receiver.accept()


scheme, _, place, address = sys.argv[2].split("/", 3)
connection = BlockingConnection(f"{scheme}//guest:guest@{place}", timeout=30,
                                allow_insecure_mechs=True)
if sys.argv[1] == "send":
    send(address, map(read, sys.stdin))
else:
    {"take": take, "answer": answer}[sys.argv[1]](address, *sys.argv[3:])
# A session ends only after its dispositions have been dealt with.
session = connection.conn.session_head(proton.Endpoint.LOCAL_ACTIVE)
connection.wait(lambda: connection.conn.transport.pending() <= 0)
session.close()
connection.wait(lambda: session.state & proton.Endpoint.REMOTE_CLOSED)
connection.close()
