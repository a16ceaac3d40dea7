"""usage: smtp-server.py FOLDER
Keeps each mail as FOLDER/N.eml, and prints its port. It defers busy@, and refuses gone@."""

import asyncio
import itertools
import pathlib
import sys

from aiosmtpd.smtp import SMTP

numbers = itertools.count(1)


class Keeper:
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("busy@"):
            return "450 try later"
        if address.startswith("gone@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = f"Delivered-To: {' '.join(envelope.rcpt_tos)}\n".encode() + envelope.content
        pathlib.Path(sys.argv[1], f"{next(numbers)}.eml").write_bytes(mail.replace(b"\r", b""))
        return "250 OK"


async def main():
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(Keeper(), hostname="localhost"), "127.0.0.1", 0
    )
    print(f"127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


asyncio.run(main())
