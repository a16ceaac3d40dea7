"""usage: amqp-broker.py

A broker that does what the standard allows and RabbitMQ 3 does not. It prints its port on loopback,
and then the address and the body of each message that it gets. It allows only four sessions on a
connection. Two addresses are special:

shut    is given no credit
mute    has its messages settled with no outcome
"""
import socket

from proton import Delivery, Handler, Message
from proton.reactor import Container


class Broker(Handler):
    def on_reactor_init(self, event):
        with socket.create_server(("127.0.0.1", 0)) as trial:
            port = trial.getsockname()[1]
        event.container.listen(f"127.0.0.1:{port}")
        print(port, flush=True)

    def on_connection_bound(self, event):
        event.transport.channel_max = 3

    def on_connection_remote_open(self, event):
        event.connection.open()

    def on_session_remote_open(self, event):
        event.session.open()

    def on_link_remote_open(self, event):
        event.link.target.copy(event.link.remote_target)
        event.link.open()
        if event.link.target.address != "shut":
            event.link.flow(1000)

    def on_link_remote_close(self, event):
        event.link.close()

    def on_session_remote_close(self, event):
        event.session.close()

    def on_connection_remote_close(self, event):
        event.connection.close()

    def on_delivery(self, event):
        delivery, address = event.delivery, event.link.target.address
        if delivery.partial or not delivery.readable:
            return
        message = Message()
        message.decode(event.link.recv(delivery.pending))
        print(address, bytes(message.body).decode(), flush=True)
        if address != "mute":
            delivery.update(Delivery.ACCEPTED)
        delivery.settle()


Container(Broker()).run()
