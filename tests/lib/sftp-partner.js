// usage: node sftp-partner.js FOLDER QUIRK [OPTION...]
// OpenSSH's sftp-server with those options, behind a quirk that other servers have. FOLDER/remote
// is what it serves, and FOLDER/taken gets a line for each file that it takes from there.
const fs = require('fs');
const [folder, quirk, ...options] = process.argv.slice(2);
const server = require('child_process').spawn('/usr/lib/openssh/sftp-server', options);
const [OPEN, CLOSE, READ, WRITE, REMOVE, RENAME, STATUS, HANDLE] = [3, 4, 5, 6, 13, 18, 101, 102];
const FAILURE = 4;

async function* packets(stream) {
    let bytes = Buffer.alloc(0);
    for await (const more of stream) {
        bytes = Buffer.concat([bytes, more]);
        for (let size; bytes.length >= 4 && bytes.length >= (size = 4 + bytes.readUInt32BE(0)); ) {
            yield bytes.subarray(0, size);
            bytes = bytes.subarray(size);
        }
    }
}

function takeAll() {
    for (const name of fs.readdirSync(`${folder}/remote`)) {
        const path = `${folder}/remote/${name}`;
        fs.appendFileSync(`${folder}/taken`, `${name} ${fs.readFileSync(path)}\n`);
        fs.unlinkSync(path);
    }
}

function refusal(request) {
    const reply = Buffer.alloc(21);
    reply.writeUInt32BE(17);
    reply[4] = STATUS;
    request.copy(reply, 5, 5, 9);
    reply.writeUInt32BE(FAILURE, 9);
    return reply;
}

(async () => {
    const replies = packets(server.stdout);
    let open = 0;
    for await (const request of packets(process.stdin)) {
        const type = request[4];
        if ((quirk == 'one-handle' && type == OPEN && open > 0) ||
            (quirk == 'full' && type == WRITE) ||
            (quirk == 'full-no-remove' && (type == WRITE || type == REMOVE))) {
            process.stdout.write(refusal(request));
            continue;
        }
        if (quirk == 'takes-later' && type == RENAME) takeAll();
        if (quirk == 'short-reads' && type == READ) request.writeUInt32BE(1000, request.length - 4);
        server.stdin.write(request);
        const reply = (await replies.next()).value;
        open += (reply[4] == HANDLE) - (type == CLOSE);
        if (['takes', 'takes-and-hangs-up'].includes(quirk) && type == CLOSE) takeAll();
        if (quirk == 'takes-and-hangs-up' && type == CLOSE) break;
        if (quirk == 'renames-and-hangs-up' && type == RENAME) break;
        process.stdout.write(reply);
    }
    process.exit();
})();
