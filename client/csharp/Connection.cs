// A connection to a node, and what is asked of the node itself.
using System;
using static Ferry.Native;

namespace Ferry {

/// <summary>
/// It reconnects by itself, and threads may share it. To close it closes all that came from it.
/// </summary>
public sealed class Connection : Endpoint {
    private readonly ConnectionHandle handle;

    private Connection(ConnectionHandle handle) : base(handle, ferry_connection_close) {
        this.handle = handle;
    }

    /// <summary>The URL is unix:PATH, amqp://HOST[:PORT] or amqps://HOST[:PORT].</summary>
    public static Connection Open(string url, ConnectionOptions options = null) {
        using (NativeOptions native = options?.ToNative() ?? new NativeOptions()) {
            ferry_connect(Interop.Encode(url), native.Handle, out ConnectionHandle opened).Check();
            return new Connection(opened);
        }
    }

    /// <summary>The node's name.</summary>
    public string Node {
        get {
            ferry_connection_get_text(handle, Info.Node, out IntPtr text).Check();
            return Interop.Decode(text, handle);
        }
    }

    public bool Connected => GetNumber(Info.Connected) != 0;
    public long Reconnects => GetNumber(Info.Reconnects);

    /// <summary>The address is QUEUE, QUEUE@NODE or topic:NAME.</summary>
    public Sender OpenSender(string address, SenderOptions options = null) {
        using (NativeOptions native = options?.ToNative() ?? new NativeOptions()) {
            ferry_sender_open(handle, Interop.Encode(address), native.Handle, out SenderHandle sender)
                .Check();
            sender.Parent = handle;
            return new Sender(sender);
        }
    }

    /// <summary>The address is QUEUE or topic:PATTERN.</summary>
    public Receiver OpenReceiver(string address, ReceiverOptions options = null) {
        using (NativeOptions native = options?.ToNative() ?? new NativeOptions()) {
            ReceiverHandle receiver;
            ferry_receiver_open(handle, Interop.Encode(address), native.Handle, out receiver).Check();
            receiver.Parent = handle;
            return new Receiver(receiver);
        }
    }

    public Transaction BeginTransaction(TimeSpan? timeout = null) {
        ferry_transaction_begin(handle, Interop.Wait(timeout), out TransactionHandle transaction).Check();
        transaction.Parent = handle;
        return new Transaction(transaction);
    }

    /// <summary>Sends the reply to where the request asks. The request is still to be settled.</summary>
    public void Reply(Message request, Message reply,
                      TimeSpan? timeout = null) => ferry_reply(handle, Message.HandleOf(request),
                                                               Message.HandleOf(reply), Interop.Wait(timeout))
                                                       .Check();

    /// <summary>The settings are as in a node file, such as <c>{max_bytes: 1GiB}</c>.</summary>
    public void CreateQueue(string name, string settings = null, TimeSpan? timeout = null) =>
        ferry_queue_create(handle, Interop.Encode(name), Interop.Encode(settings), Interop.Wait(timeout))
            .Check();

    /// <summary>Without force, one that has messages or receivers is refused.</summary>
    public void DeleteQueue(string name, bool force = false, TimeSpan? timeout = null) =>
        ferry_queue_delete(handle, Interop.Encode(name), Convert.ToInt32(force), Interop.Wait(timeout))
            .Check();

    public void DeleteSubscription(string name, bool force = false, TimeSpan? timeout = null) =>
        ferry_subscription_delete(handle, Interop.Encode(name), Convert.ToInt32(force), Interop.Wait(timeout))
            .Check();

    /// <summary>Any management request, such as <c>{"command": "status"}</c>. Returns JSON.</summary>
    public string Manage(string requestJson, TimeSpan? timeout = null) {
        ferry_manage(handle, Interop.Encode(requestJson), Interop.Wait(timeout), out MessageHandle answer)
            .Check();
        using (var reply = new Message(answer)) {
            return reply.Text;
        }
    }

    private long GetNumber(Info info) {
        ferry_connection_get_number(handle, info, out long number).Check();
        return number;
    }
}

}
