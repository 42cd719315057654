// Sends typed messages from one node to a queue two hops away, and for `round-trip` compares what arrives.
//
//   node exchange.js send|round-trip NEAR_PORT FAR_PORT

const assert = require("node:assert");
const { once } = require("node:events");
const rhea = require("rhea");

const { types, message: sections } = rhea;

const properties = {
    byte: types.wrap_byte(-8),
    ubyte: types.wrap_ubyte(200),
    short: types.wrap_short(-300),
    ushort: types.wrap_ushort(60000),
    int: types.wrap_int(-70000),
    uint: types.wrap_uint(4000000000),
    long: types.wrap_long(-(2 ** 40)),
    ulong: types.wrap_ulong(2 ** 40),
    float: types.wrap_float(0.5),
    double: types.wrap_double(0.1),
    flag: true,
    when: types.wrap_timestamp(1900000000000),
    symbol: types.wrap_symbol("hgb"),
    raw: Buffer.from([0, 255]),
    科室: "内科",
};

const messages = [
    "血常规",
    { tests: ["HGB", 2] },
    sections.data_section(Buffer.from([0, 1, 2])),
    sections.data_sections([Buffer.alloc(300000, 7), Buffer.from("end")]),
    sections.sequence_section([1, "two", 3.5]),
    types.wrap_array([1, 2, 3], 0x71),
    types.wrap_described("a described value", "example:result"),
    null,
].map((body, number) => ({
    durable: true,
    message_id: `m-${number}`,
    subject: "lab",
    reply_to: "replies",
    correlation_id: Buffer.alloc(16, number),
    content_type: "application/x-sample",
    creation_time: new Date(1900000000000),
    group_id: "patient-1",
    group_sequence: number,
    application_properties: properties,
    body,
    footer: { checked: "yes" },
}));

function connect(port) {
    const login = { username: "app", password: process.env.FERRY_PASSWORD };
    return rhea.create_container().connect({ host: "127.0.0.1", port, reconnect: false, ...login });
}

async function close(connection) {
    connection.close();
    await once(connection, "connection_close");
}

async function send(port) {
    const connection = connect(port);
    const sender = connection.open_sender("q1@far");
    for (const message of messages) {
        sender.send(message);
        await once(sender, "accepted");
    }
    await close(connection);
}

// rhea hands out only decoded messages, and decoding forgets the types, so the bytes are kept on their way in.
async function receiveEncoded(port) {
    const encoded = [];
    const decode = sections.decode;
    sections.decode = (bytes) => {
        encoded.push(Buffer.from(bytes));
        return decode(bytes);
    };
    const connection = connect(port);
    const receiver = connection.open_receiver("q1");
    while (encoded.length < messages.length) {
        await once(receiver, "message");
    }
    await close(connection);
    return encoded;
}

// From the properties on. A node writes its own header and annotations before them.
function bareMessage(bytes) {
    const reader = new types.Reader(bytes);
    let start = 0;
    while (reader.read().descriptor.value < 0x73) {
        start = reader.position;
    }
    return bytes.subarray(start);
}

async function main(job, nearPort, farPort) {
    await send(nearPort);
    if (job === "round-trip") {
        const arrived = await receiveEncoded(farPort);
        assert.deepStrictEqual(arrived.map(bareMessage), messages.map(sections.encode).map(bareMessage));
        console.log(`${arrived.length} messages are unchanged`);
    }
}

main(...process.argv.slice(2));
