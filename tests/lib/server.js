// usage: node server.js FOLDER
// The tests' HTTP and HTTPS server. It adds a line to FOLDER/requests for each request, and then
// answers as the path says. A JSON body's "answer", if it has one, stands in for the path.
'use strict';
const crypto = require('crypto');
const fs = require('fs');
const [folder] = process.argv.slice(2);
const file = (name) => `${folder}/${name}`;
const LONGEST_KEPT = 1 << 16;
const together = [];
let connections = 0;

function answer(request, response, body) {
    const url = new URL(/"answer":"([^"]*)"/.exec(body)?.[1] ?? request.url, 'http://test');
    const [, verb, argument] = url.pathname.split('/');
    if (verb === 'status') {
        response.writeHead(Number(argument), Object.fromEntries(url.searchParams));
        response.end(`no ${request.url}\n`);
    } else if (verb === 'once') {
        const marker = file(`once-${request.headers['idempotency-key']}`);
        response.writeHead(fs.existsSync(marker) ? 200 : Number(argument)).end();
        fs.writeFileSync(marker, '');
    } else if (verb === 'drop') {
        request.socket.destroy();
    } else if (verb === 'gzip') {
        response.writeHead(200, { 'Content-Encoding': 'gzip' }).end(require('zlib').gzipSync(body));
    } else if (verb === 'late') {
        const marker = file(`late-${request.headers['idempotency-key']}`);
        response.writeHead(fs.existsSync(marker) ? 409 : Number(argument)).end();
        fs.writeFileSync(marker, '');
    } else if (verb === 'say') {
        const { text = '', encoding, ...headers } = Object.fromEntries(url.searchParams);
        response.writeHead(Number(argument), headers).end(Buffer.from(text, encoding));
    } else if (verb === 'login') {
        const { authorization } = request.headers;
        response.writeHead(authorization === `Bearer ${fs.readFileSync(file('token'))}`.trim() ? Number(argument) : 401);
        response.end(JSON.stringify({ authorization }));
    } else if (verb === 'busy') {
        const marker = file(`busy-${request.headers['idempotency-key']}`);
        fs.appendFileSync(marker, '.');
        response.writeHead([504, 409, 200][fs.statSync(marker).size - 1]).end();
    } else if (verb === 'together') {
        if (together.push(response) === Number(argument)) together.splice(0).forEach((held) => held.end());
    } else if (verb === 'echo') {
        response.end(body);
    } else if (verb !== 'hang') {
        response.end();
    }
}

function serve(request, response) {
    const hash = crypto.createHash('sha256');
    let body = Buffer.alloc(0);
    request.on('data', (part) => {
        hash.update(part);
        if (body.length < LONGEST_KEPT) body = Buffer.concat([body, part]);
    });
    request.on('end', () => {
        const { method, url, headers, socket } = request;
        socket.number ??= ++connections;
        const text = body.length < LONGEST_KEPT ? `${body}` : null;
        const line = { method, url, headers, connection: socket.number, body: text };
        line.client = socket.getPeerCertificate?.().subject?.CN;
        fs.appendFileSync(file('requests'), `${JSON.stringify({ ...line, sha256: hash.digest('hex') })}\n`);
        answer(request, response, body);
    });
}

const listen = (server, port) =>
    new Promise((done) => server.listen(port, '127.0.0.1', () => done(server.address().port)));
const before = fs.existsSync(file('http.ports')) ? `${fs.readFileSync(file('http.ports'))}` : '0 0';
const [plain, secure] = before.split(' ').map(Number);
const keys = { key: fs.readFileSync(file('key.pem')), cert: fs.readFileSync(file('certificate.pem')) };

Promise.all([
    listen(require('http').createServer(serve), plain),
    listen(require('https').createServer({ ...keys, requestCert: true, rejectUnauthorized: false }, serve), secure),
]).then((ports) => {
    fs.writeFileSync(file('http.ports'), `${ports.join(' ')}\n`);
    fs.writeFileSync(file('http.pid'), `${process.pid}\n`);
});
