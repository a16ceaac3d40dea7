// usage: node proxy.js
// A proxy for CONNECT, to this host alone. It writes its port to ./proxy.port, and each target to
// ./proxy.log.
const fs = require('fs');
const server = require('http').createServer().on('connect', (request, client) => {
    fs.appendFileSync('proxy.log', `${request.url}\n`);
    const far = require('net').connect(request.url.split(':')[1], '127.0.0.1', () => {
        client.write('HTTP/1.1 200 OK\r\n\r\n');
        client.pipe(far).pipe(client);
    });
    for (const socket of [client, far]) socket.on('error', () => {});
});
server.listen(0, '127.0.0.1', () => fs.writeFileSync('proxy.port', `${server.address().port}\n`));
