// Sends to one address.
using System;
using static Ferry.Native;

namespace Ferry {

/// <summary>For one thread at a time.</summary>
public sealed class Sender : Endpoint {
    internal readonly SenderHandle Handle;

    internal Sender(SenderHandle handle) : base(handle, ferry_sender_close) {
        Handle = handle;
    }

    /// <summary>Returns once the node has stored the message, through any number of reconnections.</summary>
    public void Send(Message message, TimeSpan? timeout = null) =>
        ferry_send(Handle, Message.HandleOf(message), Interop.Wait(timeout)).Check();

    public void Send(string text, TimeSpan? timeout = null) =>
        ferry_send_text(Handle, Interop.Encode(text), Interop.Wait(timeout)).Check();

    /// <summary>
    /// The file is the body, and is never whole in memory; <paramref name="fields"/> gives the rest.
    /// <paramref name="progress"/> gets the bytes done and the total, and may throw to cancel.
    /// </summary>
    public void SendFile(string path, Message fields = null, Action<long, long> progress = null,
                         TimeSpan? timeout = null) =>
        Interop.WithProgress(progress,
                             callback => ferry_send_file(Handle, fields?.Handle ?? MessageHandle.None,
                                                         Interop.Encode(path), Interop.Wait(timeout),
                                                         callback, IntPtr.Zero));

    /// <summary>
    /// Sends without waiting for the answer, so it is NOT safe until Flush. Returns a ticket.
    /// </summary>
    public long Post(Message message, TimeSpan? timeout = null) {
        ferry_send_async(Handle, Message.HandleOf(message), Interop.Wait(timeout), out long ticket).Check();
        return ticket;
    }

    /// <summary>
    /// Returns once all that was posted is stored. Otherwise it throws the oldest failure, with its Ticket;
    /// call it again for the next.
    /// </summary>
    public void Flush(TimeSpan? timeout = null) {
        Status status = ferry_flush(Handle, Interop.Wait(timeout), out long ticket);
        status.Check(ticket);
    }

    /// <summary>Sends the request, and returns the first reply, already accepted.</summary>
    public Message Request(Message request, TimeSpan? timeout = null) {
        ferry_request(Handle, Message.HandleOf(request), Interop.Wait(timeout), out MessageHandle reply)
            .Check();
        return new Message(reply);
    }
}

}
